/* SPDX-License-Identifier: GPL-2.0 */
/* A Trace Event JSON timeline, written as the spans come. The caller checks `out` for errors. */
#pragma once

#include "model/model.h"
#include "symbols/names.h"

struct perfetto;

struct perfetto *perfetto_create(FILE *out, struct names *names, const struct stream_info *stream);
void perfetto_destroy(struct perfetto *perfetto);
void perfetto_add(struct perfetto *perfetto, const struct span *span);
/* Before finishing: names the processes, and the threads that only released. */
void perfetto_name_tasks(struct perfetto *perfetto, const struct model *model);
/* Closes the document. */
void perfetto_finish(struct perfetto *perfetto);
