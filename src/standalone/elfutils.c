// SPDX-License-Identifier: GPL-2.0
/*
 * The static libraries of elfutils 0.192, as in Debian 13, lack their own wrappers around
 * tsearch(). Those only add a lock, and splat calls libdw from one thread.
 */
#include <elfutils/version.h>
#include <search.h>
#include <stdlib.h>

#if _ELFUTILS_VERSION == 192

/* Each takes a struct whose first member is the tree's root. */
void eu_search_tree_init(void **root);
void eu_search_tree_fini(void **root, void (*free_node)(void *));
void *eu_tsearch(const void *key, void **root, comparison_fn_t compare);
void *eu_tfind(const void *key, void **root, comparison_fn_t compare);
void *eu_tdelete(const void *key, void **root, comparison_fn_t compare);

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
	tdestroy(*root, free_node);
	*root = NULL;
}

void *eu_tsearch(const void *key, void **root, comparison_fn_t compare)
{
	return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, comparison_fn_t compare)
{
	return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, comparison_fn_t compare)
{
	return tdelete(key, root, compare);
}

#endif
