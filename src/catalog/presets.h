/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "catalog/catalog.h"

/* The name past its PAPI_, if it has that. */
const char *tally_preset_bare(const char *name);

/* The kernel's generic event with the same meaning, or NULL. */
const char *tally_preset_generic(const struct tally_named *preset);
bool tally_preset_is_software(const struct tally_named *preset);
