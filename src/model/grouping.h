/* SPDX-License-Identifier: GPL-2.0 */
/* Which sites and locks belong together. Only their names can tell, and the model has none. */
#pragma once

#include "base/ids.h"
#include "base/op.h"

/* The locks that one piece of code makes: an array, or all that one site initialises or takes. */
struct lock_class {
	/* It holds no address, and is the same in every run of a build. */
	const char *key;
	const char *name;
	/* Where its locks are initialised or taken, or 0 for a variable's class. */
	place_id site;
	enum lock_type type;
};

/* The class of the locks that no other class has room for. */
extern const struct lock_class lock_class_other;

/* Classes stay valid as long as the grouping, and equal ones are one object. */
struct grouping {
	/* One site for all that are the same instruction, in any process. Looks up no name. */
	place_id (*same_code)(struct grouping *grouping, place_id site);
	/* One site for all that have the same function and line. */
	place_id (*same_line)(struct grouping *grouping, place_id site);
	/* NULL if the variable has no symbol. */
	const struct lock_class *(*class_of_variable)(struct grouping *grouping, place_id variable,
						      enum lock_type type);
	/* `site` may be 0. */
	const struct lock_class *(*class_of_site)(struct grouping *grouping, place_id site,
						  enum lock_type type);
	/* Whether a lock's name says only that it lies on a stack. Looks up no name. */
	bool (*is_stack)(struct grouping *grouping, place_id name);
	/* Whether two names are those of variables, and not of the same one. */
	bool (*variables_differ)(struct grouping *grouping, place_id a, place_id b);
	void (*destroy)(struct grouping *grouping);
};
