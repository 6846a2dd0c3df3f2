/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/meter.h"

#include "cli/cli.h"
#include "kernel/kernel.h"

#include <math.h>
#include <string.h>

#define SETTLE_NS (200 * TALLY_MS)

void stat_meter_init(struct stat_meter *meter, struct stat_session *session, unsigned pass)
{
	*meter = (struct stat_meter){ session, pass,
				      .request = stat_request_for(session, pass, !session->options.exact) };
	meter->duties = cli_allocated(
		tally_array_new(tally_engine_cpu_limit(session->engine), sizeof(*meter->duties)));
}

struct stat_source *stat_meter_add(struct stat_meter *meter, struct stat_source like)
{
	struct stat_source *source = cli_allocated(malloc(sizeof(*source)));

	*source = like;
	source->watches = cli_allocated(tally_array_new(meter->request.events.n, sizeof(*source->watches)));
	cli_need_memory(tally_list_push(&meter->sources, source) == 0);
	return source;
}

void stat_meter_close_target(struct stat_meter *meter, struct stat_source *source)
{
	struct tally_engine *engine = meter->session->engine;

	for (size_t i = 0; i < meter->request.events.n; i++) {
		tally_watch_close(source->watches[i]);
		source->watches[i] = NULL;
	}
	if (source->target != tally_engine_system(engine))
		tally_target_free(source->target);
	source->target = NULL;
	while (tally_engine_work(engine, TALLY_NEVER))
		;
}

static void drop_source(struct stat_meter *meter, struct stat_source *source)
{
	stat_meter_close_target(meter, source);
	tally_list_drop(&meter->sources, source);
	free(source->watches);
	free(source);
}

void stat_meter_free(struct stat_meter *meter)
{
	while (meter->sources.n > 0)
		drop_source(meter, meter->sources.items[meter->sources.n - 1]);
	for (size_t i = 0; i < meter->readings.n; i++)
		free(meter->readings.items[i].quality.reason);
	stat_request_free(&meter->request);
	free(meter->sources.items);
	free(meter->readings.items);
	free(meter->duties);
	free(meter->flaw);
}

void stat_meter_flag(struct stat_meter *meter, const char *reason, bool voids)
{
	free(meter->flaw);
	meter->flaw = cli_allocated(strdup(reason));
	meter->is_void |= voids;
}

void stat_meter_settle(struct stat_meter *meter)
{
	for (size_t i = 0; i < meter->sources.n; i++)
		if (meter->sources.items[i]->target)
			tally_watch_settle(meter->sources.items[i]->watches, meter->request.events.n,
					   SETTLE_NS / meter->sources.n);
}

static struct stat_reading *reading_of(struct stat_meter *meter, size_t place, const struct stat_event *entry)
{
	size_t n_events = meter->session->events.n;

	stat_lengthen(&meter->readings, (place + 1) * n_events);
	return &meter->readings.items[place * n_events + entry->index];
}

/* Adds one source's share. Its reason is borrowed. */
static void file(struct stat_meter *meter, size_t place, const struct stat_event *entry,
		 struct stat_reading share)
{
	struct stat_reading *sum = reading_of(meter, place, entry);

	share.quality.incomplete = !share.has_value;
	if (sum->round != meter->round) {
		stat_quality_clear(&sum->quality);
		*sum = (struct stat_reading){ meter->round, true, .quality = sum->quality,
					      .overall_duty = NAN };
	}
	sum->has_value &= share.has_value;
	sum->at.count += share.at.count;
	sum->at.value += share.at.value;
	sum->at.gaps += share.at.gaps;
	sum->running_ns += share.running_ns;
	sum->overall_duty = fmin(sum->overall_duty, share.overall_duty);
	stat_quality_add(&sum->quality, &share.quality);
}

static double lowest_duty(const struct tally_sample *duties, size_t n, const struct tally_cpuset *cpus)
{
	double lowest = NAN;

	for (size_t i = 0; i < n; i++)
		if (!cpus || tally_cpuset_has(cpus, duties[i].cpu))
			lowest = fmin(lowest, duties[i].value);
	return lowest;
}

static void read_watch(struct stat_meter *meter, const struct stat_source *source, struct tally_watch *watch,
		       const struct stat_event *entry)
{
	const struct stat_session *session = meter->session;
	size_t n_duties = tally_watch_duties(watch, meter->duties);
	struct tally_status status;

	tally_watch_status(watch, &status);
	for (size_t place = source->first_place; place < source->first_place + source->n_places; place++) {
		const struct tally_cpuset *cpus = session->places.items[place].cpus;
		struct tally_baseline before = reading_of(meter, place, entry)->at;
		struct tally_sample sample = { .count = before.count, .value = before.value };

		if (!stat_place_has(session, place, entry))
			continue;

		bool has_value = tally_watch_total_on(watch, cpus, &sample) == 0;

		if (!has_value && !cpus)
			tally_watch_last_total(watch, &sample);
		file(meter, place, entry,
		     (struct stat_reading){
			     .has_value = has_value,
			     .at = { sample.count, sample.value, status.gaps },
			     .running_ns = tally_watch_running_ns(watch, cpus),
			     .quality = { status.state, status.code, status.duty,
					  .reason = (char *)status.reason },
			     .overall_duty =
				     lowest_duty(meter->duties, cpus || !source->cgroup ? n_duties : 0, cpus),
		     });
	}
}

static struct stat_reading time_reading(uint64_t ns)
{
	return (struct stat_reading){ .has_value = true,
				      .at = { ns, (double)ns, 0 },
				      .running_ns = ns,
				      .quality.duty = 1,
				      .overall_duty = NAN };
}

static struct stat_reading absence(enum tally_state state, const char *reason)
{
	return (struct stat_reading){ .quality = { state, .duty = NAN, .reason = (char *)reason },
				      .overall_duty = NAN };
}

static void read_cpu_time(struct stat_meter *meter, const struct stat_source *source,
			  const struct stat_event *entry)
{
	for (size_t place = source->first_place; place < source->first_place + source->n_places; place++) {
		const struct tally_cpuset *cpus = meter->session->places.items[place].cpus;
		struct stat_cpu_times times;
		struct tally_err err;

		if (!cpus && meter->session->options.cpu_list)
			cpus = &meter->session->cpus;
		file(meter, place, entry,
		     stat_read_cpu_times(source, cpus, &times, &err) < 0
			     ? absence(TALLY_LOST, err.text)
			     : time_reading(entry->tool == STAT_USER_TIME ? times.user_ns : times.system_ns));
	}
}

static void read_source(struct stat_meter *meter, const struct stat_source *source)
{
	struct stat_session *session = meter->session;

	if (session->options.split == STAT_BY_THREAD)
		stat_name_thread(&session->places.items[source->first_place], source->pid);
	for (size_t i = 0; i < meter->request.events.n; i++)
		if (meter->request.entries.items[i])
			read_watch(meter, source, source->watches[i], meter->request.entries.items[i]);
	for (size_t i = 0; i < session->events.n; i++)
		if (session->events.items[i]->tool >= STAT_USER_TIME &&
		    session->events.items[i]->pass == meter->pass)
			read_cpu_time(meter, source, session->events.items[i]);
}

void stat_meter_retire(struct stat_meter *meter, struct stat_source *source)
{
	tally_target_finish(source->target);
	meter->round++;
	read_source(meter, source);
	meter->session->places.items[source->first_place].ended_at_ns = tally_now_ns(meter->session->ctx);
	drop_source(meter, source);
}

void stat_meter_read(struct stat_meter *meter)
{
	const struct stat_session *session = meter->session;

	for (size_t i = 0; i < meter->sources.n; i++)
		for (size_t j = 0; j < meter->request.events.n; j++)
			tally_watch_want(meter->sources.items[i]->watches[j], 0);
	tally_engine_read(session->engine);
	meter->read_at_ns = tally_now_ns(session->ctx);
	meter->round++;
	for (size_t i = 0; i < meter->sources.n; i++)
		read_source(meter, meter->sources.items[i]);
	for (size_t i = 0; i < session->events.n; i++) {
		const struct stat_event *entry = session->events.items[i];

		if (entry->pass == meter->pass && entry->refusal)
			file(meter, 0, entry, absence(TALLY_REFUSED, entry->refusal));
	}
}
