/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* A modelled server, and a model of the kernel for any machine. Neither needs cmocka. */

#include "base/buf.h"
#include "machine/machine.h"
#include "model/model.h"

#define SERVER_TRACEPOINTS 64
#define SERVER_POWER_TYPE 9
#define SERVER_IMC_TYPE 14 /* and the next */

/*
 * A machine file: two Skylake-SP packages that each have half of the CPUs, two memory boxes and
 * energy meters. The tracepoint model:eN has the id N. offline may be NULL.
 */
void server_describe(int n_cpus, const struct tally_cpuset *offline, struct tally_buf *out);

/* With the machine's CPUs and PMUs; a core has 8 counters and no fixed ones, and a box has 4. Release with
 * model_free(). */
struct model *server_model(const struct tally_machine *machine);
