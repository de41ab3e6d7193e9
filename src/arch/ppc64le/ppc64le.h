/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of this folder share. */
#pragma once

#include "arch/decoder.h"

extern const struct decoder_ops ppc64le_decoder;
