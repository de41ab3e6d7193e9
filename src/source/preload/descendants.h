/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A forked child tells the channel of itself only at its first lock call, and a daemon's parent has
 * gone by then. Without the kernel's fork events, only /proc shows that such a child exists.
 */
#pragma once

#include "preload/channel.h"

/* A live process that has inherited the channel with this nonce and is no child of splat, or 0. */
uint32_t descendants_find(const char nonce[CHANNEL_NONCE_LENGTH]);
