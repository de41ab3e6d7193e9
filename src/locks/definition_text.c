// SPDX-License-Identifier: GPL-2.0
/* Reads definitions from the format of splat-definitions(5), and from the options' short forms. */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/log.h"
#include "base/mem.h"
#include "locks/definition_set.h"
#include "locks/pattern.h"

#define MAX_FILE_BYTES (1U << 20)
#define MAX_OFFSET 4096
#define MAX_STACK_BYTES 8192
#define MAX_COUNTED_LINES 64
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
/* The first bytes of all four. */
#define CURLY_QUOTES "\xe2\x80"
#define BLANKS " \t\f\v"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

#define OF_COUNTED (DEFINED(DEFINE_ACQUIRE) | DEFINED(DEFINE_RELEASE))
#define OF_FUTEXES (DEFINED(DEFINE_WAIT) | DEFINED(DEFINE_WAKE))
#define OF_LOCKS (DEFINED_PROBES | OF_FUTEXES)

static const char *const kind_names[DEFINITION_KINDS] = {
	[DEFINE_ACQUIRE] = "acquire", [DEFINE_RELEASE] = "release", [DEFINE_SLOW] = "slow",
	[DEFINE_WAIT] = "wait",	      [DEFINE_WAKE] = "wake",	    [DEFINE_OTHER] = "other",
	[DEFINE_IDLE] = "idle",	      [DEFINE_WRAPPER] = "wrapper", [DEFINE_UNSEEN] = "unseen",
	[DEFINE_RETRY] = "retry",
};

struct parser {
	struct definitions *definitions;
	const char *section;
	const char *where;
	/* Of the current line. */
	struct definition *definition;
	unsigned int settings_given;
	size_t pattern_count;
	/* The section's acquire and release lines, which must agree on the type. */
	struct definition *counted[MAX_COUNTED_LINES];
	size_t counted_count;
	/* Where the first of them is. */
	const char *counted_where;
};

static bool read_number(const char *text, int64_t least, int64_t most, uint32_t *number)
{
	char *end;
	long long value = strtoll(text, &end, strpbrk(text, "xX") ? 16 : 10);

	*number = (uint32_t)value;
	return end != text && !*end && value >= least && value <= most;
}

static bool read_either(const char *text, const char *no, const char *yes, bool *is_yes)
{
	*is_yes = !strcasecmp(text, yes);
	return *is_yes || !strcasecmp(text, no);
}

static bool set_argument(struct definition *definition, const char *text)
{
	definition->argument = 0;
	return !strcasecmp(text, "none") ||
	       read_number(text, 1, DEFINITION_MAX_ARGUMENT, &definition->argument);
}

static bool set_unless(struct definition *definition, const char *text)
{
	return read_number(text, 1, DEFINITION_MAX_ARGUMENT, &definition->unless_argument);
}

static bool set_success(struct definition *definition, const char *text)
{
	bool is_true;
	bool is_read = read_either(text, "0", "true", &is_true);

	definition->success = is_true ? SUCCESS_TRUE : SUCCESS_ZERO;
	return is_read;
}

static bool set_path(struct definition *definition, const char *text)
{
	return read_either(text, "self", "jump", &definition->is_behind_jump);
}

static bool set_value(struct definition *definition, const char *text)
{
	definition->has_value = true;
	return read_number(text, INT32_MIN, UINT32_MAX, &definition->value);
}

static bool set_offset(struct definition *definition, const char *text)
{
	return read_number(text, 0, MAX_OFFSET, &definition->offset);
}

static bool set_stack(struct definition *definition, const char *text)
{
	bool is_right = read_number(text, 1, MAX_STACK_BYTES, &definition->stack_bytes);

	definition->stack_bytes = (definition->stack_bytes + 7) & ~7U;
	return is_right;
}

static bool set_mode(struct definition *definition, const char *text)
{
	return read_either(text, "write", "read", &definition->is_read);
}

static bool set_word(struct definition *definition, const char *text)
{
	return read_either(text, "lock", "waiter", &definition->is_waiters_word);
}

static bool set_type(struct definition *definition, const char *text)
{
	for (enum lock_type type = 0; type < LOCK_TYPE_COUNT; type++) {
		if (!strcasecmp(text, lock_type_names[type])) {
			definition->type = type;
			return type != LOCK_FILE &&
			       (type != LOCK_FUTEX || !(DEFINED(definition->kind) & OF_COUNTED)) &&
			       lock_type_has_holder(type) != (definition->kind == DEFINE_OTHER);
		}
	}
	return false;
}

static bool set_object(struct definition *definition, const char *text)
{
	CLEANUP(pattern_choices_clear) struct pattern_choices choices = { 0 };

	definition->object = text;
	return *text && strlen(text) <= PATTERN_MAX_LENGTH && pattern_expand(text, &choices);
}

static bool set_name(struct definition *definition, const char *text)
{
	definition->name = text;
	return *text;
}

static bool set_note(struct definition *definition, const char *text)
{
	definition->note = text;
	return *text;
}

static const struct setting {
	const char *key;
	unsigned int kinds;
	/* False if the value is wrong. The text lasts as long as the definition. */
	bool (*set)(struct definition *definition, const char *text);
	const char *wanted;
} settings[] = {
	{ "object", DEFINED(DEFINITION_KINDS) - 1, set_object, "a pattern for the file" },
	{ "arg", DEFINED_PROBES, set_argument, "the argument's number, from 1 to 6, or none" },
	{ "unless", DEFINED(DEFINE_SLOW), set_unless, "the argument's number, from 1 to 6" },
	{ "success", DEFINED(DEFINE_ACQUIRE), set_success, "0 or true" },
	{ "path", DEFINED(DEFINE_SLOW), set_path, "self or jump" },
	{ "mode", OF_LOCKS, set_mode, "read or write" },
	{ "type", OF_COUNTED, set_type, "mutex, rwlock or spin" },
	{ "type", OF_LOCKS & ~OF_COUNTED, set_type, "mutex, rwlock, spin or futex" },
	{ "type", DEFINED(DEFINE_OTHER), set_type, "cond, sem, barrier or join" },
	{ "value", DEFINED_SLEEPS, set_value, "a 32-bit number, such as 2, -1 or 0x7fffffff" },
	{ "offset", OF_FUTEXES, set_offset, "a number of bytes, from 0 to 4096" },
	{ "word", OF_FUTEXES, set_word, "lock or waiter" },
	{ "name", OF_LOCKS, set_name, "the lock's name" },
	{ "stack", DEFINED(DEFINE_WRAPPER), set_stack, "a number of bytes, from 1 to 8192" },
	{ "note", DEFINED(DEFINE_UNSEEN), set_note, "a line of text in double quotes" },
};

static const char *keep_text(struct parser *parser, const char *text)
{
	return definitions_keep(parser->definitions, text, strlen(text) + 1);
}

static int refuse_setting(const struct parser *parser, const char *key)
{
	char known[128] = "";

	for (size_t i = 0, at = 0; i < ARRAY_SIZE(settings); i++) {
		if (settings[i].kinds & DEFINED(parser->definition->kind))
			at += (size_t)snprintf(known + at, sizeof(known) - at,
					       "%s%s=", at ? ", " : "", settings[i].key);
	}
	return log_error(-EINVAL, "%s: '%s' has no setting '%s'; it takes %s", parser->where,
			 kind_names[parser->definition->kind], key, known);
}

static int take_setting(struct parser *parser, const char *key, const char *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		const struct setting *setting = &settings[i];

		if (strcasecmp(key, setting->key) != 0 ||
		    !(setting->kinds & DEFINED(parser->definition->kind)))
			continue;
		if (parser->settings_given & 1U << i)
			return log_error(-EINVAL, "%s: %s= is given twice; use a line for each",
					 parser->where, setting->key);
		parser->settings_given |= 1U << i;
		if (setting->set(parser->definition, keep_text(parser, value)))
			return 0;
		return log_error(-EINVAL, "%s: %s cannot be '%s'; give %s", parser->where,
				 setting->key, value, setting->wanted);
	}
	return refuse_setting(parser, key);
}

static void begin_definition(struct parser *parser, enum definition_kind kind)
{
	struct definition definition = { kind, parser->section, .type = LOCK_FUTEX, .argument = 1 };

	if (kind == DEFINE_ACQUIRE || kind == DEFINE_RELEASE)
		definition.type = LOCK_MUTEX;
	else if (kind == DEFINE_OTHER || kind == DEFINE_IDLE)
		definition.type = LOCK_COND;
	else if (kind == DEFINE_WRAPPER)
		definition.stack_bytes = DEFINITION_STACK_BYTES;
	parser->definition = definitions_keep(parser->definitions, &definition, sizeof(definition));
	parser->settings_given = 0;
	parser->pattern_count = 0;
}

static char *trim(char *text)
{
	char *end = strchr(text, '\0');

	while (end > text && strchr(BLANKS, end[-1]))
		*--end = '\0';
	return text + strspn(text, BLANKS);
}

/* Cuts at the first comma that is not among a template's arguments or a pattern's choices. */
static char *cut_function(char **text)
{
	char *function = *text, *at = function;

	for (int depth = 0; *at && (depth > 0 || *at != ','); at += 1 + !strncmp(at, "\\,", 2))
		depth += !!strchr("<({[", *at) - !!strchr(">)}]", *at);
	*text = *at ? at + 1 : NULL;
	*at = '\0';
	return trim(function);
}

/* A name that is copied from source code or a debugger ends in its parameters. */
static void cut_parameters(char *pattern)
{
	char *opening = strrchr(pattern, '('), *closing = strrchr(pattern, ')');

	if (!opening || opening == pattern || !closing || closing < opening ||
	    (closing[1] && strcmp(closing + 1, " const") != 0))
		return;
	*opening = '\0';
	if (!fnmatch("*operator", pattern, 0) && closing == opening + 1)
		*opening = '(';
}

static int take_pattern(struct parser *parser, char *pattern)
{
	if (!fnmatch("*[!:]:[0-9]", pattern, 0))
		return log_error(-EINVAL,
				 "%s: '%s' is no function's name; give the number as arg=N",
				 parser->where, pattern);
	if (!strncmp(pattern, "//", 2) || !strncmp(pattern, "/*", 2))
		return log_error(-EINVAL, "%s: '%s' is no function's name; begin a comment with #",
				 parser->where, pattern);
	if (*pattern == '\'' || !strncmp(pattern, CURLY_QUOTES, strlen(CURLY_QUOTES)))
		return log_error(-EINVAL, "%s: %s is no function's name; use plain double quotes",
				 parser->where, pattern);
	cut_parameters(pattern);
	parser->pattern_count++;
	return definitions_add_pattern(parser->definitions, parser->definition, pattern,
				       parser->where);
}

/* The word may be a list, or a part of one that goes on after a blank. */
static int take_patterns(struct parser *parser, char *word)
{
	bool is_list = strchr(word, ',');
	int error = 0;

	while (word && !error) {
		char *pattern = cut_function(&word);

		error = *pattern || !is_list ? take_pattern(parser, pattern) : 0;
	}
	return error;
}

/* Cuts the next word from the line and takes its quotes out. NULL if a quote is left open. */
static char *cut_word(char **line)
{
	char *word = *line, *from = word, *to = word;
	bool is_quoted = false;

	for (; *from && (is_quoted || !strchr(BLANKS, *from)); from++) {
		if (*from == '"')
			is_quoted = !is_quoted;
		else
			*to++ = *from;
	}
	*line = from + strspn(from, BLANKS);
	*to = '\0';
	return is_quoted ? NULL : word;
}

/* Cuts "KEY=" from the line, with any blanks around the sign. NULL if a pattern comes next. */
static char *cut_key(char **line)
{
	char *key = *line, *end = key + strspn(key, LETTERS), *sign = end + strspn(end, BLANKS);

	if (end == key || *sign != '=')
		return NULL;
	*line = sign + 1 + strspn(sign + 1, BLANKS);
	*end = '\0';
	return key;
}

static bool is_at_end(const char *line)
{
	return !*line || *line == '#';
}

static int take_words(struct parser *parser, char *line)
{
	while (!is_at_end(line)) {
		const char *key = cut_key(&line);
		char *word = cut_word(&line);

		if (!word)
			return log_error(-EINVAL, "%s: a quote is left open; close it on this line",
					 parser->where);

		int error = key ? take_setting(parser, key, word) : take_patterns(parser, word);

		if (error)
			return error;
	}
	if (parser->definition->kind == DEFINE_UNSEEN && !parser->definition->note)
		return log_error(-EINVAL, "%s: 'unseen' has no note; add note=\"what to do\"",
				 parser->where);
	parser->definition->has_function = parser->pattern_count;
	if (parser->pattern_count)
		return 0;
	if (parser->definition->object && !(DEFINED(parser->definition->kind) & DEFINED_PROBES))
		return take_pattern(parser, (char[]){ "*" });
	return log_error(-EINVAL, "%s: '%s' names no function; give a pattern%s", parser->where,
			 kind_names[parser->definition->kind],
			 DEFINED(parser->definition->kind) & DEFINED_PROBES ? ""
									    : ", or object=FILE");
}

/* A lock has one type, so whatever one of a section's lines says of it holds for all of them. */
static int add_counted_line(struct parser *parser)
{
	struct definition *line = parser->definition;
	enum lock_type before = parser->counted_count ? parser->counted[0]->type : LOCK_MUTEX;
	enum lock_type type = line->is_read ? LOCK_RWLOCK : line->type;

	if (type != LOCK_MUTEX && before != LOCK_MUTEX && type != before)
		return log_error(-EINVAL,
				 "%s: a %s comes under the heading of a %s; give it its own",
				 parser->where, lock_type_names[type], lock_type_names[before]);
	if (parser->counted_count == MAX_COUNTED_LINES)
		return log_error(-EINVAL, "%s: over %d lines take or release one lock; join some",
				 parser->where, MAX_COUNTED_LINES);
	if (!parser->counted_count)
		parser->counted_where = keep_text(parser, parser->where);
	parser->counted[parser->counted_count++] = line;
	for (size_t i = 0; i < parser->counted_count; i++)
		parser->counted[i]->type = type == LOCK_MUTEX ? before : type;
	return 0;
}

static int end_section(struct parser *parser)
{
	unsigned int kinds = 0;

	while (parser->counted_count)
		kinds |= DEFINED(parser->counted[--parser->counted_count]->kind);
	if (kinds == DEFINED(DEFINE_ACQUIRE))
		return log_error(
			-EINVAL,
			"%s: nothing releases this lock; add a 'release' under the same heading, or use 'slow'",
			parser->counted_where);
	if (kinds == DEFINED(DEFINE_RELEASE))
		return log_error(
			-EINVAL,
			"%s: nothing takes this lock; add an 'acquire' under the same heading",
			parser->counted_where);
	return 0;
}

static int take_section(struct parser *parser, char *line)
{
	const char *name = trim(strsep(&line, "]"));

	if (!line || !*name || !is_at_end(trim(line)))
		return log_error(-EINVAL, "%s: this is no heading; write [NAME] alone on its line",
				 parser->where);
	parser->section = keep_text(parser, name);
	return end_section(parser);
}

static int take_line(struct parser *parser, char *line)
{
	line = trim(line);
	if (is_at_end(line))
		return 0;
	if (*line == '[')
		return take_section(parser, line + 1);

	const char *word = strsep(&line, BLANKS);

	for (enum definition_kind kind = 0; kind < DEFINITION_KINDS; kind++) {
		if (!strcasecmp(word, kind_names[kind])) {
			begin_definition(parser, kind);
			return take_words(parser, line ? trim(line) : (char[]){ "" })
				       ?: (DEFINED(kind) & OF_COUNTED ? add_counted_line(parser)
								      : 0);
		}
	}
	return log_error(
		-EINVAL,
		"%s: '%.40s' is no kind of definition; begin the line with acquire, release, slow, retry, wait, wake, other, idle, wrapper or unseen",
		parser->where, word);
}

/* Editors and web pages leave these where a blank, or nothing, was meant. */
static void blank_out(char *text, const char *bytes)
{
	while ((text = strstr(text, bytes)))
		memset(text, ' ', strlen(bytes));
}

/* A line ends with LF, CR LF or CR. */
static char *cut_line(char **text)
{
	char *line = *text, *end = line + strcspn(line, "\r\n");

	*text = *end ? end + 1 + !strncmp(end, "\r\n", 2) : NULL;
	*end = '\0';
	return line;
}

int definitions_add_text(struct definitions *definitions, const char *origin, const char *text,
			 size_t size)
{
	if (memchr(text, '\0', size))
		return log_error(-EINVAL, "%s is binary or UTF-16; save it as UTF-8 text", origin);

	AUTO_FREE char *copy = mem_or_exit(strndup(text, size));
	struct parser parser = { definitions };
	char *rest = copy;
	int error = 0;

	parser.section = keep_text(&parser, origin);
	blank_out(copy, BYTE_ORDER_MARK);
	blank_out(copy, NO_BREAK_SPACE);
	for (size_t number = 1; rest && !error; number++) {
		AUTO_FREE char *where = mem_printf("%s:%zu", origin, number);

		parser.where = where;
		error = take_line(&parser, cut_line(&rest));
	}
	return error ?: end_section(&parser);
}

int definitions_add_file(struct definitions *definitions, const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *text = mem_alloc(MAX_FILE_BYTES + 1, 1);
	size_t size = file ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;

	if (!file || ferror(file))
		return log_error(-EINVAL, "cannot read the definitions in %s: %m; check the path",
				 path);
	if (size > MAX_FILE_BYTES)
		return log_error(-EINVAL, "%s is over 1 MB long; is it a file of definitions?",
				 path);
	return definitions_add_text(definitions, path, text, size);
}

int definitions_add_wrapper(struct definitions *definitions, const char *pattern)
{
	struct parser parser = { definitions, "--wrapper", "--wrapper" };
	AUTO_FREE char *copy = mem_strdup(pattern);

	begin_definition(&parser, DEFINE_WRAPPER);
	return take_patterns(&parser, copy);
}

/* FUNCTION[:N] */
static int take_function(struct parser *parser, enum definition_kind kind, char *text)
{
	char *colon = strrchr(text, ':');
	int error = 0;

	begin_definition(parser, kind);
	if (colon && (colon == text || colon[-1] != ':')) {
		*colon = '\0';
		error = take_setting(parser, "arg", trim(colon + 1));
	}
	if (!parser->section)
		parser->definition->section = parser->section = keep_text(parser, trim(text));
	return error ? error : take_pattern(parser, trim(text));
}

int definitions_add_lock_function(struct definitions *definitions, const char *text)
{
	struct parser parser = { definitions, .where = "--lock-function" };
	AUTO_FREE char *copy = mem_strdup(text);
	char *rest = copy;
	char *acquire = cut_function(&rest);
	/* With no release there are no holds, and all that a call can tell is how long it took. */
	int error = take_function(&parser, rest ? DEFINE_ACQUIRE : DEFINE_SLOW, acquire);

	if (!error && rest)
		error = take_function(&parser, DEFINE_RELEASE, cut_function(&rest));
	if (error || !rest)
		return error;
	return log_error(
		-EINVAL,
		"--lock-function: '%s' names over two functions; give ACQUIRE[:N][,RELEASE[:N]], and repeat the option for another lock",
		text);
}
