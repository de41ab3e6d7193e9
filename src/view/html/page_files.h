/* SPDX-License-Identifier: GPL-2.0 */
/* The files of page/, which html.mk compiles in. */
#pragma once

extern const char html_template[];
extern const char html_style[];
extern const char html_script[];
