/* SPDX-License-Identifier: GPL-2.0 */
/* Tells of the locks that the targets may use and that no producer can see, by their files. */
#pragma once

#include "source/stream/stream.h"

void unseen_producer_add(struct stream *stream);
