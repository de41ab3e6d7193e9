// SPDX-License-Identifier: GPL-2.0
/* Walks up copies of stacks. A frame costs one look into the site cache and two words of the copy.
 */
#include <string.h>

#include "symbols/frame_shape.h"
#include "symbols/leaf_caller.h"
#include "symbols/space.h"
#include "symbols/symtab.h"

#define MAX_DEPTH 256
#define MAX_LEAF_CALLER_BYTES 1024
#define MAX_WRAPPERS 32

enum rule_origin {
	RULE_NOT_SOUGHT,
	RULE_FROM_CFI,
	/* These two can be mistaken, so what they find must look like a return address. */
	RULE_FROM_CODE,
	RULE_FRAME_POINTER,
};

enum step {
	STEP_TAKEN,
	STEP_OUTERMOST,
	STEP_LOST
};

struct cursor {
	struct spaces *spaces;
	const struct layout *layout;
	const struct stack_sample *sample;
	/* Valid until the next look into the cache. */
	struct site *site;
	uint64_t sp, bp;
	/* The link register, in a frame that was interrupted; otherwise 0. */
	uint64_t link;
	/* The last step followed a frame pointer that can be anywhere in its frame. */
	bool is_sp_low;
	/* Where the last step read its return address. */
	uint64_t return_slot;
	/* Where to note the words that decide the walk, or NULL. */
	struct stack_reads *reads;
	/* Where bp was found, and whether that is noted. */
	uint64_t bp_slot;
	bool is_bp_noted;
};

struct trail {
	struct link {
		struct object *object;
		uint64_t pc; /* the object's own */
		place_id place;
		uint8_t roles;
		bool is_interrupted;
	} links[MAX_DEPTH];
	size_t count;
	bool cut;
};

/* An address inside the instruction that the site stands for. */
static uint64_t site_pc(const struct site *site)
{
	return site->offset - (site->kind == PLACE_RETURN);
}

static void fill_site(struct site *site, const struct layout *layout, uint64_t address,
		      enum place_kind kind)
{
	const struct region *region = layout_find(layout, address - (kind == PLACE_RETURN));

	*site = (struct site){ layout->version, address, .offset = address, .kind = kind };
	site->is_code = region && region->kind == REGION_CODE;
	if (!site->is_code || !region->object)
		return;
	site->object = region->object;
	site->offset = address - region->bias;
	site->roles = (uint8_t)object_roles(site->object, site_pc(site));
}

static inline struct site *site_at(struct spaces *spaces, const struct layout *layout,
				   uint64_t address, enum place_kind kind)
{
	struct site *site = &spaces->sites[spaces_cache_slot(layout, address, SITE_CACHE_BITS)];

	if (site->address != address || site->version != layout->version || site->kind != kind)
		fill_site(site, layout, address, kind);
	return site;
}

static place_id site_place(struct spaces *spaces, struct site *site)
{
	if (!site->place && site->address)
		site->place = spaces_add_place(spaces, site->object, site->kind, site->offset,
					       site->address);
	return site->place;
}

/* Generated code has no file that says, but then splat runs beside it. */
static const struct arch *site_arch(const struct site *site)
{
	return site->object && site->object->arch ? site->object->arch : arch_host;
}

/* The chain of frames that code keeps, if it keeps any. */
static struct frame_rule chain_rule(const struct arch *arch)
{
	if (arch->back_chain_return)
		return (struct frame_rule){ { 0, BASE_SP },
					    { (int32_t)arch->back_chain_return, BASE_CFA },
					    { 0, BASE_UNCHANGED },
					    .cfa_is_saved = true };
	return (struct frame_rule){ { 16, BASE_BP }, { -8, BASE_CFA }, { -16, BASE_CFA } };
}

static bool find_signal_rule(struct site *site)
{
	const struct signal_frame *frame = &site_arch(site)->signal_frame;
	uint32_t code[ARRAY_SIZE(frame->code)];

	if (!frame->ip || !site->object->is_vdso ||
	    object_read(site->object, site->offset, code, sizeof(code)) != sizeof(code) ||
	    memcmp(code, frame->code, sizeof(code)) != 0)
		return false;
	site->rule = (struct frame_rule){ { frame->sp, BASE_SP },
					  { frame->ip, BASE_SP },
					  { frame->fp, frame->fp ? BASE_SP : BASE_UNCHANGED },
					  .cfa_is_saved = true,
					  .is_signal = true };
	return true;
}

static void find_rule(struct site *site)
{
	struct object *object = site->object;

	if (object &&
	    (find_signal_rule(site) || object_find_rule(object, site_pc(site), &site->rule))) {
		site->rule_origin = RULE_FROM_CFI;
	} else if (object && frame_shape_rule(object, site->offset, site->kind == PLACE_RETURN,
					      &site->rule)) {
		site->rule_origin = RULE_FROM_CODE;
	} else {
		site->rule_origin = RULE_FRAME_POINTER;
		site->rule = chain_rule(site_arch(site));
		/* Where the function keeps no frame, bp is a caller's and would skip frames unseen.
		 */
		if (!site->is_code || site->roles & ROLE_C_LIBRARY || (object && !object->arch))
			site->rule.cfa.base = BASE_NONE;
	}
}

/* UNKNOWN outside the copy. */
static uint64_t read_word(const struct stack_sample *sample, uint64_t address)
{
	uint64_t word, at = address - sample->sp;

	if (address == UNKNOWN || sample->size < sizeof(word) || at > sample->size - sizeof(word))
		return UNKNOWN;
	memcpy(&word, (const char *)sample->bytes + at, sizeof(word));
	return word;
}

/* The address to which the frame below `cfa` returns, from the word that it has for that. */
static uint64_t return_address_of(const struct cursor *cursor, const struct arch *arch,
				  uint64_t word, uint64_t cfa)
{
	const struct stack_sample *sample = cursor->sample;
	uint64_t address = word == UNKNOWN ? UNKNOWN : word & arch->address_mask;

	if (!sample->patched_sp || cfa != sample->patched_sp + arch->call_bytes)
		return address;

	/* An address in a file is no trampoline: that probe has returned, or was never set. */
	const struct region *region = layout_find(cursor->layout, address);

	return region && region->object ? address : sample->patched_return & arch->address_mask;
}

static void note_read(const struct cursor *cursor, uint64_t slot, bool is_pointer)
{
	struct stack_reads *reads = cursor->reads;

	if (reads && slot != UNKNOWN && reads->count < STACK_READS_MAX)
		reads->words[reads->count++] = (struct stack_read){ slot, is_pointer };
}

static uint64_t locate(struct cursor *cursor, struct location location, uint64_t cfa)
{
	uint64_t base = UNKNOWN;

	/* Most code keeps anything in bp, so a saved one matters only once it is used. */
	if (location.base == BASE_BP && !cursor->is_bp_noted) {
		note_read(cursor, cursor->bp_slot, true);
		cursor->is_bp_noted = true;
	}
	if (location.base == BASE_CFA)
		base = cfa;
	else if (location.base == BASE_SP)
		base = cursor->sp;
	else if (location.base == BASE_BP)
		base = cursor->bp;
	return base == UNKNOWN ? UNKNOWN : base + (uint64_t)location.offset;
}

/* Works out a frame pointer that the sample lacks, as /proc does for a blocked thread. */
static void recover_bp(struct cursor *cursor)
{
	struct site *site = cursor->site;
	uint64_t size;

	if (site->rule_origin != RULE_FROM_CFI || site->rule.cfa_is_saved ||
	    cursor->sp + 2 * sizeof(uint64_t) > cursor->sample->sp + cursor->sample->size)
		return;
	if (!site->frame_size)
		site->frame_size =
			frame_shape_size(site->object, site_pc(site), &size) && size < INT32_MAX
				? (int32_t)size + 1
				: -1;
	if (site->frame_size > 0)
		cursor->bp = cursor->sp + (uint64_t)site->frame_size - 1;
}

/* Works out a link register that the sample lacks. */
static void recover_link(struct cursor *cursor)
{
	const struct site site = *cursor->site;
	struct code_place found;

	for (uint64_t offset = 0; site.object && offset < MAX_LEAF_CALLER_BYTES; offset += 8) {
		uint64_t address = read_word(cursor->sample, cursor->sp + offset) &
				   site_arch(&site)->address_mask;
		const struct region *region = layout_find(cursor->layout, address);

		if (!region || region->kind != REGION_CODE || !region->object ||
		    !leaf_caller_find((struct code_place){ site.object, site.offset },
				      (struct code_place){ region->object, address - region->bias },
				      offset, &found))
			continue;
		cursor->link =
			found.address +
			(found.object == site.object ? site.address - site.offset : region->bias);
		/* A return address is saved right after the frame pointer. */
		cursor->bp = cursor->sp + offset - sizeof(uint64_t);
		return;
	}
}

static bool is_after_call(struct site *site)
{
	if (!site->follows_call)
		site->follows_call =
			!site->object || frame_follows_call(site->object, site->offset);
	return site->follows_call;
}

static uint64_t return_word(const struct cursor *cursor, struct location location)
{
	if (location.base == BASE_UNCHANGED)
		return cursor->link ?: UNKNOWN;
	if (location.base == BASE_IP)
		return cursor->site->address + (uint64_t)location.offset;
	return read_word(cursor->sample, cursor->return_slot);
}

static enum step step(struct cursor *cursor)
{
	if (cursor->site->rule_origin == RULE_NOT_SOUGHT)
		find_rule(cursor->site);

	struct frame_rule rule = cursor->site->rule;
	const struct arch *arch = site_arch(cursor->site);
	bool is_sure = cursor->site->rule_origin == RULE_FROM_CFI && !cursor->is_sp_low;
	/* Where calls push nothing, a function that was interrupted may have no frame. */
	bool may_stay = rule.is_signal || rule.return_address.base == BASE_IP ||
			(!arch->call_bytes && cursor->site->kind != PLACE_RETURN);

	if (rule.return_address.base == BASE_OUTERMOST)
		return STEP_OUTERMOST;
	if (rule.cfa.base == BASE_BP && cursor->bp == UNKNOWN) {
		recover_bp(cursor);
		is_sure = false;
	}
	if (rule.return_address.base == BASE_UNCHANGED && !cursor->link && may_stay &&
	    !rule.cfa.offset)
		recover_link(cursor);
	/* The frame pointer points to where this frame has saved it. */
	if (cursor->is_sp_low && rule.cfa.base == BASE_SP)
		rule.cfa = (struct location){ -rule.bp.offset,
					      rule.bp.base == BASE_CFA ? BASE_BP : BASE_NONE };

	uint64_t cfa = locate(cursor, rule.cfa, UNKNOWN);

	if (rule.cfa_is_saved) {
		note_read(cursor, cfa, true);
		cfa = read_word(cursor->sample, cfa);
	}
	cursor->return_slot = locate(cursor, rule.return_address, cfa);
	note_read(cursor, cursor->return_slot, false);

	uint64_t word = return_word(cursor, rule.return_address);
	uint64_t address = return_address_of(cursor, arch, word, cfa);

	if (cfa == UNKNOWN || address == UNKNOWN || (cfa < cursor->sp && !rule.is_signal) ||
	    (cfa == cursor->sp && !may_stay))
		return STEP_LOST;
	if (rule.bp.base != BASE_UNCHANGED) {
		uint64_t slot = locate(cursor, rule.bp, cfa);

		/* In an epilogue the rule still names the slot that bp was just popped from. */
		if (slot >= cursor->sp) {
			cursor->bp = read_word(cursor->sample, slot);
			cursor->bp_slot = slot;
			cursor->is_bp_noted = false;
		}
	}
	cursor->link = 0;
	if (rule.is_signal && arch->signal_frame.link) {
		note_read(cursor, cursor->sp + (uint64_t)arch->signal_frame.link, false);
		cursor->link =
			read_word(cursor->sample, cursor->sp + (uint64_t)arch->signal_frame.link);
	}
	cursor->sp = cfa;
	cursor->is_sp_low = cursor->site->rule_origin == RULE_FRAME_POINTER && !arch->call_bytes &&
			    !arch->back_chain_return;
	cursor->site = site_at(cursor->spaces, cursor->layout, address,
			       rule.is_signal ? PLACE_INSTRUCTION : PLACE_RETURN);
	return cursor->site->is_code && (is_sure || is_after_call(cursor->site)) ? STEP_TAKEN
										 : STEP_LOST;
}

/* A probe's record does not say which CPU wrote it, and so whether the address is signed. */
static struct site *return_site(struct spaces *spaces, const struct layout *layout, uint64_t word)
{
	struct site *site = NULL;

	for (size_t i = 0; arch_all[i] && !(site && site->is_code); i++)
		site = site_at(spaces, layout, word & arch_all[i]->address_mask, PLACE_RETURN);
	return site;
}

place_id spaces_caller(struct spaces *spaces, uint32_t pid, const struct stack_sample *returned)
{
	struct cursor cursor = { spaces, spaces_layout(spaces, pid), returned, .sp = returned->sp,
				 .bp = returned->bp };

	cursor.site = return_site(spaces, cursor.layout, returned->ip);

	place_id place = site_place(spaces, cursor.site), outermost = place;

	for (int i = 0; i < MAX_WRAPPERS && !names_is_caller(spaces->names, place); i++) {
		/* A thread's own function may look like a wrapper, and has no better caller. */
		if (!(cursor.site->roles & (ROLE_C_LIBRARY | ROLE_START)))
			outermost = place;
		if (step(&cursor) != STEP_TAKEN || cursor.site->roles & ROLE_START)
			return outermost;
		place = site_place(spaces, cursor.site);
	}
	return place;
}

place_id spaces_caller_by_words(struct spaces *spaces, uint32_t pid, uint64_t caller,
				uint64_t caller2)
{
	struct site *site = return_site(spaces, spaces_layout(spaces, pid), caller);

	if (!caller2 || names_is_caller(spaces->names, site_place(spaces, site)))
		return site_place(spaces, site);

	size_t offset = site_arch(site)->small_frame_return;
	uint64_t words[ARCH_SMALL_FRAME_MAX / sizeof(uint64_t)] = { 0 };

	words[offset / sizeof(caller2)] = caller2;
	return spaces_caller(spaces, pid,
			     &(struct stack_sample){ .ip = caller,
						     .bp = UNKNOWN,
						     .bytes = words,
						     .size = offset + sizeof(caller2) });
}

bool spaces_is_wrapper(struct spaces *spaces, uint32_t pid, uint64_t return_address)
{
	struct site *site =
		site_at(spaces, spaces_layout(spaces, pid), return_address, PLACE_RETURN);

	return site->object && !names_is_caller(spaces->names, site_place(spaces, site));
}

bool spaces_step(struct spaces *spaces, uint32_t pid, struct stack_sample *sample,
		 uint64_t *return_slot)
{
	struct cursor cursor = { spaces, spaces_layout(spaces, pid), sample, .sp = sample->sp,
				 .bp = sample->bp };

	cursor.site = site_at(spaces, cursor.layout, sample->ip, PLACE_RETURN);
	if (step(&cursor) != STEP_TAKEN || cursor.sp - sample->sp > sample->size)
		return false;
	*return_slot = cursor.return_slot;
	sample->bytes = (const char *)sample->bytes + (cursor.sp - sample->sp);
	sample->size -= cursor.sp - sample->sp;
	sample->ip = cursor.site->address;
	sample->sp = cursor.sp;
	sample->bp = cursor.bp;
	return true;
}

static void add_link(struct spaces *spaces, struct trail *trail, struct site *site)
{
	bool is_interrupted = trail->count && site->kind == PLACE_INSTRUCTION;

	trail->links[trail->count++] =
		(struct link){ site->object, site_pc(site), site_place(spaces, site), site->roles,
			       is_interrupted };
}

/* How many frames of the C library the trail begins with. */
static size_t count_library_links(const struct trail *trail)
{
	size_t count = 0;

	while (count < trail->count && trail->links[count].roles & ROLE_C_LIBRARY)
		count++;
	return count;
}

/* Drops what runs before main() or a thread's function. Reaching that far makes a trail whole. */
static void drop_start(struct trail *trail)
{
	size_t first = count_library_links(trail), end = trail->count;
	const struct link *links = trail->links;
	unsigned int dropped = 0;

	/* _start may have no name, and arm64's thread_start has one that programs use too. */
	if (!trail->cut && end > first + 1 && links[end - 2].roles & (ROLE_C_LIBRARY | ROLE_START))
		end--;
	while (end > first && links[end - 1].roles & (ROLE_C_LIBRARY | ROLE_START))
		dropped |= links[--end].roles;
	if (dropped & ROLE_START || (end > first && links[end - 1].roles & ROLE_MAIN))
		trail->cut = false;
	if (!trail->cut)
		trail->count = end;
}

static stack_id add_stack(struct spaces *spaces, const struct trail *trail, size_t first)
{
	place_id places[MAX_DEPTH];
	struct stack stack = { places, 0, trail->cut };

	for (size_t i = first; i < trail->count; i++) {
		places[stack.count] = trail->links[i].place;
		if (!places[stack.count]) {
			stack.cut = true;
			break;
		}
		stack.count++;
	}
	return names_add_stack(spaces->names, &stack);
}

/* Of a run too long to tell, the last one told is the outermost: the function that was called. */
static void tell_library(const struct trail *trail, size_t count, struct library_frames *library)
{
	struct object *object = NULL;

	library->fd = -1;
	library->count = 0;
	for (const struct link *link = trail->links; link < trail->links + count; link++) {
		const struct segment *segment = object_segment(link->object, link->pc);

		if (!segment || link->object->is_vdso || (object && link->object != object))
			continue;
		object = link->object;
		library->count -= library->count == ARRAY_SIZE(library->frames);
		library->frames[library->count].file_offset =
			link->pc - segment->address + segment->file_offset;
		library->frames[library->count++].place = link->place;
	}
	if (object && (object->is_lent || object_fd(object) >= 0)) {
		object->is_lent = true;
		library->fd = object->fd;
	} else {
		library->count = 0;
	}
}

/* musl starts threads in a function that never returns, and has no frame information to say so. */
static bool is_thread_start(const struct site *site, const struct trail *trail)
{
	return site->rule_origin == RULE_FRAME_POINTER && site->roles == ROLE_C_LIBRARY &&
	       trail->count > 1 && !(trail->links[trail->count - 2].roles & ROLE_C_LIBRARY);
}

static void walk(struct cursor *cursor, struct trail *trail)
{
	enum step last = STEP_TAKEN;

	trail->count = 0;
	while (last == STEP_TAKEN && trail->count < MAX_DEPTH) {
		add_link(cursor->spaces, trail, cursor->site);
		if (cursor->site->rule_origin == RULE_NOT_SOUGHT)
			find_rule(cursor->site);
		last = is_thread_start(cursor->site, trail) ? STEP_OUTERMOST : step(cursor);
	}
	trail->cut = last != STEP_OUTERMOST;
}

/* A thread starts in two frames of the C library. A coroutine, whose stack is heap, in one. */
static bool is_whole_thread(const struct trail *trail)
{
	return !trail->cut && trail->count > 2 &&
	       trail->links[trail->count - 1].roles & trail->links[trail->count - 2].roles &
		       ROLE_C_LIBRARY;
}

stack_id spaces_unwind(struct spaces *spaces, uint32_t pid, const struct stack_sample *sample,
		       bool keep_entry, struct library_frames *library)
{
	struct cursor cursor = {
		spaces,		  spaces_layout(spaces, pid), sample,
		.sp = sample->sp, .bp = sample->bp,	      .link = sample->link
	};
	struct trail trail;

	cursor.site = site_at(spaces, cursor.layout, sample->ip,
			      sample->ip_is_return ? PLACE_RETURN : PLACE_INSTRUCTION);
	walk(&cursor, &trail);
	if (is_whole_thread(&trail) && cursor.sp - sample->sp <= sample->size)
		spaces_note_stack(spaces, pid, sample->sp, cursor.sp);
	drop_start(&trail);

	size_t skipped = count_library_links(&trail);

	if (library)
		tell_library(&trail, skipped, library);
	/* A thread that is only starting or ending has called nothing. */
	if (keep_entry && skipped && (trail.cut || skipped < trail.count))
		skipped--;
	return add_stack(spaces, &trail, skipped);
}

stack_id spaces_unwind_all(struct spaces *spaces, uint32_t pid, const struct stack_sample *sample)
{
	struct cursor cursor = {
		spaces,		  spaces_layout(spaces, pid), sample,
		.sp = sample->sp, .bp = sample->bp,	      .link = sample->link
	};
	struct trail trail;

	cursor.site = site_at(spaces, cursor.layout, sample->ip, PLACE_INSTRUCTION);
	walk(&cursor, &trail);
	return add_stack(spaces, &trail, 0);
}

void spaces_unwind_reads(struct spaces *spaces, uint32_t pid, const struct stack_sample *sample,
			 struct stack_reads *reads)
{
	struct cursor cursor = { spaces,	   spaces_layout(spaces, pid), sample,
				 .sp = sample->sp, .bp = sample->bp,	       .link = sample->link,
				 .reads = reads };
	struct trail trail;

	reads->count = 0;
	cursor.site = site_at(spaces, cursor.layout, sample->ip, PLACE_INSTRUCTION);
	walk(&cursor, &trail);
	reads->is_whole = !trail.cut;
}

/* A signal's own frame is the library's too, and comes just before the one that it interrupted. */
size_t spaces_library_calls(struct spaces *spaces, uint32_t pid, const struct stack_sample *sample,
			    struct library_call *calls, size_t max)
{
	struct cursor cursor = {
		spaces,		  spaces_layout(spaces, pid), sample,
		.sp = sample->sp, .bp = sample->bp,	      .link = sample->link
	};
	struct library_call *call = NULL;
	struct trail trail;
	size_t count = 0;

	cursor.site = site_at(spaces, cursor.layout, sample->ip, PLACE_INSTRUCTION);
	walk(&cursor, &trail);
	drop_start(&trail);
	for (size_t i = 0; i < trail.count && (call || count < max); i++) {
		const struct link *link = &trail.links[i];

		if (!(link->roles & ROLE_C_LIBRARY) ||
		    (i + 1 < trail.count && link[1].is_interrupted)) {
			call = NULL;
			continue;
		}
		if (!call) {
			call = &calls[count++];
			*call = (struct library_call){ 0, !i, link->is_interrupted };
		}
		call->entry = link->place;
	}
	return count;
}

place_id spaces_return_place(struct spaces *spaces, uint32_t pid, uint64_t address)
{
	return site_place(spaces,
			  site_at(spaces, spaces_layout(spaces, pid), address, PLACE_RETURN));
}

place_id spaces_stack_site(struct spaces *spaces, stack_id stack)
{
	return names_stack_site(spaces->names, stack);
}
