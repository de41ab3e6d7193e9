// SPDX-License-Identifier: GPL-2.0
#include "view/call_graph.h"

#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "base/mem.h"
#include "symbols/hash.h"
#include "view/units.h"

#define MARGIN 4
/* Deeper branches are not indented further. */
#define PREFIX_MAX 120

struct node {
	/* NULL at the root, and for the part of a stack that was cut. */
	const struct frame *frame;
	/* Calls from several lines were merged here. */
	bool many_lines;
	uint64_t wait_ns;
	/* Of the chains that end here. */
	uint64_t own_ns;
	struct node *parent;
	struct node **children;
	size_t child_count;
};

struct graph {
	struct page *page;
	const struct graph_options *options;
	struct node root;
	/* By their parent, and their frame's hash or the next free number after it. */
	struct map nodes;
	size_t chains_left;
	char prefix[PREFIX_MAX + 1];
};

static int heavier_first(uint64_t a, uint64_t b)
{
	return (a < b) - (a > b);
}

static int compare_chains(const void *left, const void *right)
{
	const struct chain *a = left;
	const struct chain *b = right;

	if (a->wait_ns != b->wait_ns)
		return heavier_first(a->wait_ns, b->wait_ns);
	return heavier_first((uint64_t)b->stack << 32 | b->site,
			     (uint64_t)a->stack << 32 | a->site);
}

size_t graph_chains(const struct model *model, const struct scope *scope, bool by_blame,
		    struct chain **chains)
{
	size_t count = chains_build(model, scope, by_blame, chains);
	struct map firsts = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		struct chain chain = (*chains)[i];
		struct chain *first = map_get(&firsts, chain.stack, chain.site);

		if (by_blame && chain.blame == BLAME_HANDOFF)
			continue;
		if (first) {
			first->count += chain.count;
			first->wait_ns += chain.wait_ns;
			continue;
		}
		(*chains)[kept] = chain;
		map_put(&firsts, chain.stack, chain.site, &(*chains)[kept++]);
	}
	map_clear(&firsts, NULL);
	if (kept)
		qsort(*chains, kept, sizeof(**chains), compare_chains);
	return kept;
}

static bool same_text(const char *a, const char *b)
{
	return a == b || (a && b && !strcmp(a, b));
}

static bool same_frame(const struct frame *a, const struct frame *b, bool by_address)
{
	if (!a || !b)
		return a == b;
	if (!same_text(a->function, b->function) || !same_text(a->object, b->object))
		return false;
	if (a->function && !by_address)
		return true;
	return a->object ? a->offset == b->offset : a->address == b->address;
}

/* Equal for frames that are the same. */
static uint64_t frame_hash(const struct frame *frame, bool by_address)
{
	if (!frame)
		return 0;
	if (frame->function && !by_address)
		return hash_of(frame->function, strlen(frame->function));
	return hash_of(frame->object ? &frame->offset : &frame->address, sizeof(uint64_t));
}

static struct node *descend(struct graph *graph, struct node *node, const struct frame *frame)
{
	uint64_t key = frame_hash(frame, graph->options->by_address);

	for (struct node *child; (child = map_get(&graph->nodes, (uintptr_t)node, key)); key++) {
		if (same_frame(child->frame, frame, graph->options->by_address)) {
			child->many_lines |= frame && child->frame->line != frame->line;
			return child;
		}
	}

	struct node *child = mem_alloc(1, sizeof(*child));

	child->frame = frame;
	child->parent = node;
	map_put(&graph->nodes, (uintptr_t)node, key, child);
	node->children = mem_grow(node->children, node->child_count, sizeof(struct node *));
	node->children[node->child_count++] = child;
	return child;
}

static void add_chain(struct graph *graph, struct names *names, const struct chain *chain)
{
	static const struct frame unknown = { .function = "[unknown]" };
	struct backtrace backtrace = backtrace_of(names, chain->stack, chain->site);
	/* A site alone says nothing of its callers either. */
	size_t length = backtrace.count + (backtrace.cut || !chain->stack);
	struct node *node = &graph->root;

	for (size_t i = 0; backtrace.count && i < length; i++) {
		size_t at = graph->options->caller_first ? length - 1 - i : i;

		node = descend(graph, node, at < backtrace.count ? backtrace.frames[at] : NULL);
	}
	if (!backtrace.count)
		node = descend(graph, node, &unknown);
	node->own_ns += chain->wait_ns;
	for (; node; node = node->parent)
		node->wait_ns += chain->wait_ns;
	backtrace_clear(&backtrace);
}

static void clear_node(struct node *node)
{
	for (size_t i = 0; i < node->child_count; i++) {
		clear_node(node->children[i]);
		free(node->children[i]);
	}
	free(node->children);
}

static void print_frame(struct graph *graph, const struct node *node)
{
	const struct frame *frame = node->frame;
	struct page *page = graph->page;

	if (!frame) {
		page_line(page, "[stack cut short]");
		return;
	}

	AUTO_FREE char *function = label_function(frame);

	page_put(page, "%s", function);
	if (frame->file && frame->line && !node->many_lines)
		page_put(page, " (%s:%u)", label_base_name(frame->file), frame->line);
	else if (frame->file || (frame->function && frame->object))
		page_put(page, " (%s)", label_base_name(frame->file ? frame->file : frame->object));
	if (graph->options->by_address && frame->function && frame->object)
		page_put(page, " %s+0x%" PRIx64, label_base_name(frame->object), frame->offset);
	page_line(page, "%s", frame->inlined ? " [inlined]" : "");
}

static bool is_shown(const struct graph *graph, uint64_t part_ns, uint64_t whole_ns)
{
	return part_ns && (double)part_ns * 100 >= graph->options->min_percent * (double)whole_ns;
}

static int compare_nodes(const void *left, const void *right)
{
	return heavier_first((*(struct node *const *)left)->wait_ns,
			     (*(struct node *const *)right)->wait_ns);
}

static void print_branches(struct graph *graph, struct node *node);

/* A branch's frames stand below each other up to where it forks. */
static void print_branch(struct graph *graph, struct node *node, uint64_t whole_ns, bool is_last)
{
	size_t length = strlen(graph->prefix);

	page_put(graph->page, "%s%c-%7s  ", graph->prefix, is_last ? '`' : '|',
		 units_percent(units_share_ppm(node->wait_ns, whole_ns)).text);
	snprintf(graph->prefix + length, sizeof(graph->prefix) - length, "%-11s",
		 is_last ? "" : "|");
	print_frame(graph, node);
	while (node->child_count == 1 && !node->own_ns) {
		node = node->children[0];
		page_put(graph->page, "%s", graph->prefix);
		print_frame(graph, node);
	}
	print_branches(graph, node);
	graph->prefix[length] = '\0';
}

static void print_branches(struct graph *graph, struct node *node)
{
	uint64_t whole_ns =
		graph->options->form == GRAPH_FRACTAL ? node->wait_ns : graph->root.wait_ns;
	size_t shown = 0;

	if (node->child_count)
		qsort(node->children, node->child_count, sizeof(struct node *), compare_nodes);
	while (shown < node->child_count &&
	       is_shown(graph, node->children[shown]->wait_ns, whole_ns))
		shown++;
	if (!shown)
		graph->chains_left--;
	for (size_t i = 0; i < shown && graph->chains_left; i++)
		print_branch(graph, node->children[i], whole_ns,
			     i + 1 == shown || graph->chains_left == 1);
}

struct ends {
	struct node **nodes;
	size_t count;
};

static void collect_ends(struct node *node, struct ends *ends)
{
	if (node->own_ns) {
		ends->nodes = mem_grow(ends->nodes, ends->count, sizeof(struct node *));
		ends->nodes[ends->count++] = node;
	}
	for (size_t i = 0; i < node->child_count; i++)
		collect_ends(node->children[i], ends);
}

static int compare_ends(const void *left, const void *right)
{
	return heavier_first((*(struct node *const *)left)->own_ns,
			     (*(struct node *const *)right)->own_ns);
}

static void print_path(struct graph *graph, const struct node *node)
{
	if (node->parent != &graph->root)
		print_path(graph, node->parent);
	page_pad_to(graph->page, MARGIN + 11);
	print_frame(graph, node);
}

static void print_flat(struct graph *graph)
{
	uint64_t whole_ns = graph->root.wait_ns;
	struct ends ends = { 0 };

	collect_ends(&graph->root, &ends);
	if (ends.count)
		qsort(ends.nodes, ends.count, sizeof(struct node *), compare_ends);
	for (size_t i = 0; i < MIN(ends.count, graph->chains_left); i++) {
		if (!is_shown(graph, ends.nodes[i]->own_ns, whole_ns))
			break;
		page_put(graph->page, "%s%9s", graph->prefix,
			 units_percent(units_share_ppm(ends.nodes[i]->own_ns, whole_ns)).text);
		print_path(graph, ends.nodes[i]);
	}
	free(ends.nodes);
}

void graph_print(struct page *page, const struct snapshot *snapshot, const struct scope *scope,
		 bool by_blame, const struct graph_options *options)
{
	struct graph graph = { .page = page,
			       .options = options,
			       .chains_left = options->limit ? options->limit : SIZE_MAX };
	AUTO_FREE struct chain *chains = NULL;
	size_t count = graph_chains(snapshot->model, scope, by_blame, &chains);

	memset(graph.prefix, ' ', MARGIN);
	for (size_t i = 0; i < count; i++)
		add_chain(&graph, snapshot->names, &chains[i]);
	if (options->form == GRAPH_FLAT)
		print_flat(&graph);
	else
		print_branches(&graph, &graph.root);
	clear_node(&graph.root);
	map_clear(&graph.nodes, NULL);
}
