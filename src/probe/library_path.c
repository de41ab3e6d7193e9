// SPDX-License-Identifier: GPL-2.0
/* Guesses, before a command runs, which files its lock functions will come from. */
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>

#include "base/mem.h"
#include "base/standalone.h"
#include "probe/image.h"
#include "probe/library.h"

#define DEFAULT_PATH "/bin:/usr/bin"
/* Whatever can end a program's or a folder's name in a shell command or an assignment. */
#define WORD_SEPARATORS " \t\n;&|()<>`'\"=:"
/* More are hardly meant to be run: they are the arguments of something like "ls *". */
#define MAX_PROGRAMS 64
#define MAX_LIBRARIES 512
#define SCRIPT_BYTES 16384

static const char *const c_library_names[] = { LIBC_SO, LIBPTHREAD_SO };

static size_t list_length(char *const *list)
{
	size_t length = 0;

	while (list[length])
		length++;
	return length;
}

/* Adds a regular file, unless the list has it under any name. */
static bool list_add(char ***list, const char *path)
{
	size_t length = list_length(*list);
	struct stat added, listed;

	if (stat(path, &added) || !S_ISREG(added.st_mode))
		return false;
	for (size_t i = 0; i < length; i++) {
		if (!stat((*list)[i], &listed) && listed.st_dev == added.st_dev &&
		    listed.st_ino == added.st_ino)
			return false;
	}
	*list = mem_resize(*list, length + 2, sizeof(**list));
	(*list)[length] = mem_strdup(path);
	(*list)[length + 1] = NULL;
	return true;
}

static void add_folder(struct command_files *files, const char *folder)
{
	for (size_t i = 0; i < ARRAY_SIZE(c_library_names); i++) {
		AUTO_FREE char *path =
			mem_printf("%s/%s", *folder ? folder : ".", c_library_names[i]);

		list_add(&files->libraries, path);
	}
}

/* The folder that a file really is in. The caller frees it. */
static char *folder_of(const char *path)
{
	char *real = realpath(path, NULL);

	if (!real)
		return mem_strdup(".");
	*strrchr(real, '/') = '\0';
	return real;
}

static char *expand_origin(const char *folder, const char *origin)
{
	static const char *const spellings[] = { "$ORIGIN", "${ORIGIN}" };

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		if (!strncmp(folder, spellings[i], strlen(spellings[i])))
			return mem_printf("%s%s", origin, folder + strlen(spellings[i]));
	}
	return mem_strdup(folder);
}

static void add_search_path(struct command_files *files, const char *folders, const char *origin)
{
	if (!folders || !*folders)
		return;

	AUTO_FREE char *copy = mem_strdup(folders);

	for (char *rest = copy; rest;) {
		AUTO_FREE char *folder = expand_origin(strsep(&rest, ":;"), origin);

		add_folder(files, folder);
	}
}

static void add_libraries_of(struct command_files *files, const char *program,
			     const struct image *image)
{
	AUTO_FREE char *origin = folder_of(program);

	add_search_path(files, image->run_path, origin);
	add_search_path(files, getenv("LD_LIBRARY_PATH"), origin);
	if (!image->interpreter)
		return;

	/* musl's linker is its C library; glibc's looks first where it was installed itself. */
	AUTO_FREE char *home = folder_of(image->interpreter);

	list_add(&files->libraries, image->interpreter);
	add_folder(files, home);
}

static bool is_executable(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) &&
	       status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH);
}

/* The file that execvp() would run, or NULL. The caller frees it. */
static char *find_program(const char *word)
{
	if (strchr(word, '/'))
		return is_executable(word) ? mem_strdup(word) : NULL;

	AUTO_FREE char *folders = mem_strdup(getenv("PATH") ?: DEFAULT_PATH);

	for (char *rest = folders; rest;) {
		const char *folder = strsep(&rest, ":");
		char *path = mem_printf("%s/%s", *folder ? folder : ".", word);

		if (is_executable(path))
			return path;
		free(path);
	}
	return NULL;
}

static void add_word(struct command_files *files, const char *word)
{
	AUTO_FREE char *program = find_program(word);

	if (program && list_length(files->programs) < MAX_PROGRAMS)
		list_add(&files->programs, program);
	/* As in "LD_LIBRARY_PATH=folder program" or "ld.so --library-path folder program". */
	if (*word)
		add_folder(files, word);
}

static void add_words(struct command_files *files, const char *text)
{
	AUTO_FREE char *copy = mem_strdup(text);

	add_word(files, text);
	if (!strpbrk(text, WORD_SEPARATORS))
		return;
	for (char *rest = copy; rest;)
		add_word(files, strsep(&rest, WORD_SEPARATORS));
}

/* Past the first line only paths count: nearly any word is the name of some program. */
static void add_script(struct command_files *files, int fd)
{
	char text[SCRIPT_BYTES] = "";
	char *rest = text + 2;

	if (pread(fd, text, sizeof(text) - 1, 0) < 2 || strncmp(text, "#!", 2) != 0)
		return;
	add_words(files, strsep(&rest, "\n"));
	while (rest) {
		const char *word = strsep(&rest, WORD_SEPARATORS);

		if (strchr(word, '/'))
			add_word(files, word);
	}
}

static void look_into(struct command_files *files, const char *program)
{
	AUTO_CLOSE int fd = open(program, O_RDONLY | O_CLOEXEC);
	struct image *image = image_create(fd);

	if (image)
		add_libraries_of(files, program, image);
	else
		add_script(files, fd);
	image_destroy(image);
}

/* The C library that splat itself runs on. The static build has none, and looks in the usual
 * places. */
static void add_own_library(struct command_files *files)
{
	if (IS_STANDALONE) {
		add_search_path(files, standalone_library_path(), "");
		return;
	}

	void *handle = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
	struct link_map *object;

	if (!handle)
		return;
	if (!dlinfo(handle, RTLD_DI_LINKMAP, &object)) {
		AUTO_FREE char *folder = folder_of(object->l_name);

		add_folder(files, folder);
	}
	dlclose(handle);
}

static void start_with_default(struct command_files *files)
{
	files->programs = mem_alloc(1, sizeof(*files->programs));
	files->libraries = mem_alloc(1, sizeof(*files->libraries));
	add_own_library(files);
}

void command_files_find(struct command_files *files, char *const *argv)
{
	start_with_default(files);
	if (argv[0])
		add_word(files, argv[0]);
	/* Without its first word a command runs nothing. */
	if (!files->programs[0])
		return;
	for (size_t i = 1; argv[i]; i++)
		add_words(files, argv[i]);
	/* The list grows meanwhile, by what scripts name. */
	for (size_t i = 0; files->programs[i]; i++)
		look_into(files, files->programs[i]);
}

static bool add_from_folders(struct command_files *files, const char *name, const char *folders,
			     const char *origin)
{
	AUTO_FREE char *copy = mem_strdup(folders ?: "");

	for (char *rest = *copy ? copy : NULL; rest;) {
		AUTO_FREE char *folder = expand_origin(strsep(&rest, ":;"), origin);
		AUTO_FREE char *path = mem_printf("%s/%s", *folder ? folder : ".", name);

		if (!access(path, F_OK)) {
			list_add(&files->libraries, path);
			return true;
		}
	}
	return false;
}

static void add_needed_by(struct command_files *files, const char *path, const char *usual_folders)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *origin = folder_of(path);
	struct image *image = image_create(fd);

	for (size_t i = 0; image && i < image->needed_count; i++) {
		const char *name = image->needed[i];

		if (strchr(name, '/'))
			list_add(&files->libraries, name);
		else if (!add_from_folders(files, name, getenv("LD_LIBRARY_PATH"), origin) &&
			 !add_from_folders(files, name, image->run_path, origin))
			add_from_folders(files, name, usual_folders, origin);
	}
	image_destroy(image);
}

static void add_all_needed(struct command_files *files)
{
	AUTO_FREE char *libc_folder = folder_of(files->libraries[0] ?: ".");
	AUTO_FREE char *folders = mem_printf("/usr/local/lib:%s:/usr/lib64:/usr/lib", libc_folder);

	for (size_t i = 0; files->programs[i]; i++)
		add_needed_by(files, files->programs[i], folders);
	for (size_t i = 0; files->libraries[i] && i < MAX_LIBRARIES; i++)
		add_needed_by(files, files->libraries[i], folders);
}

static void visit_paths(char *const *paths, void (*visit)(void *context, int fd, const char *path),
			void *context)
{
	for (; *paths; paths++) {
		AUTO_FREE char *real = realpath(*paths, NULL);
		AUTO_CLOSE int fd = real ? open(real, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

		if (fd >= 0)
			visit(context, fd, real);
	}
}

void command_visit_files(char *const *argv, void (*visit)(void *context, int fd, const char *path),
			 void *context)
{
	CLEANUP(command_files_clear) struct command_files files = { 0 };

	command_files_find(&files, argv);
	add_all_needed(&files);
	visit_paths(files.programs, visit, context);
	visit_paths(files.libraries, visit, context);
}

static void list_free(char **list)
{
	for (size_t i = 0; list && list[i]; i++)
		free(list[i]);
	free(list);
}

void command_files_clear(struct command_files *files)
{
	list_free(files->programs);
	list_free(files->libraries);
	*files = (struct command_files){ 0 };
}

struct library *library_open_default(void)
{
	CLEANUP(command_files_clear) struct command_files files = { 0 };

	start_with_default(&files);
	for (size_t i = 0; files.libraries[i]; i++) {
		struct library *library = library_open(files.libraries[i]);

		if (library && library_kind(library) == LIBRARY_GLIBC)
			return library;
		library_destroy(library);
	}
	return NULL;
}

const char *command_shell_string(char *const *argv)
{
	if (strcmp(basename(argv[0]), "sh") != 0 || !argv[1] || strcmp(argv[1], "-c") != 0)
		return NULL;
	return argv[2];
}
