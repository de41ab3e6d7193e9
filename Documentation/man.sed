# SPDX-License-Identifier: GPL-2.0
# Applied to what rst2man writes, with sed -E.

# A hyphen added at a line's end could be taken for part of an option.
/^\.TH /a\
.nr HY 0\
.nh\
.ad l

# Boxed tables are narrow, and break where the terminal has an unseen page end. Without the box, the
# last column can take the rest of the line.
/^\.TS$/,/^\.TE$/ {
	/^(center;|_)$/d
	/^(\|l)+\|\.$/ {
		s/\|l/l /g
		s/ \|\.$/x/
		h
		s/l/lb/g
		G
		s/$/./
	}
}
