/* The name that a process was started by, where its executable's does not tell: the link to a
 * multi-call program, or the program that a loader was asked to run. Compiles for BPF and for user
 * space.
 *
 * execve leaves the path that it was given just after the environment, where programs that rewrite
 * their arguments leave it alone. For a script that is the script's path, which is then also the
 * first or second argument, after the interpreter's.
 *
 * After start_begin(), give start_take() the process's byte at `at` until it returns true. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define START_NAME_BYTES 56
#define START_HEAD_BYTES 16
#define START_MAX_TURNS 8192
#define START_INLINE static inline __attribute__((always_inline))

/* Padded with NULs. A longer name is cut. */
union start_name {
    char text[START_NAME_BYTES];
    __u64 words[START_NAME_BYTES / 8];
};

struct start_word {
    union start_name name; /* what follows its last slash */
    char head[START_HEAD_BYTES];
    __u64 hash;
    __u32 length, name_length, has_equals;
};

enum start_place {
    START_PATH,
    START_ARGUMENT_0,
    START_ARGUMENT_1,
    START_ARGUMENT_2,
    START_LOADER_SKIPPED, /* the loader's own name, or an option's value */
    START_LOADER_ARGUMENT,
};

struct start_reader {
    union start_name name; /* the answer, or "" */
    __u32 is_by_handle;    /* the path was /proc/self/exe or a descriptor, so it has no name */

    __u32 place, has_title;
    __u64 at, arguments, arguments_end, path_hash;
    union start_name interpreter;
    struct start_word word;
};

/* Without branches, which the verifier would have to follow. */
START_INLINE bool start_bytes_match(const char *text, const char *wanted, int count)
{
    char difference = 0;
#ifdef __bpf__
#pragma unroll
#endif
    for (int i = 0; i < count; i++)
        difference |= text[i] ^ wanted[i];
    return !difference;
}

#define START_HAS_PREFIX(text, prefix) start_bytes_match(text, prefix, sizeof(prefix) - 1)
#define START_EQUALS(text, word) start_bytes_match(text, word, sizeof(word))

START_INLINE bool start_names_differ(const union start_name *a, const union start_name *b)
{
    __u64 difference = 0;
#ifdef __bpf__
#pragma unroll
#endif
    for (int i = 0; i < START_NAME_BYTES / 8; i++)
        difference |= a->words[i] ^ b->words[i];
    return difference;
}

/* glibc's was ld-2.N.so up to 2.33, and musl's is its C library. */
START_INLINE bool start_is_loader(const char *file)
{
    return START_HAS_PREFIX(file, "ld-linux") || START_HAS_PREFIX(file, "ld-2.") ||
           START_HAS_PREFIX(file, "ld.so") || START_HAS_PREFIX(file, "ld-musl") ||
           START_EQUALS(file, "libc.so");
}

/* `file` has the first START_HEAD_BYTES of the executable's name, and `last` the arguments' last
 * two bytes. A title that is written over the arguments ends before them, or after them. */
START_INLINE void start_begin(struct start_reader *r, const char *file, __u64 arguments,
                              __u64 arguments_end, __u64 environment_end, const char last[2])
{
    bool is_loader = start_is_loader(file);
    __builtin_memset(r, 0, sizeof(*r));
    r->place = is_loader ? START_LOADER_SKIPPED : START_PATH;
    r->at = is_loader ? arguments : environment_end;
    r->arguments = arguments;
    r->arguments_end = arguments_end;
    r->has_title = last[1] || !last[0] || last[0] == ' ';
}

START_INLINE void start_add_byte(struct start_word *word, char byte)
{
    __u64 length = word->length++, name_length = word->name_length++;
    /* The verifier must see each bound on the very register that indexes the array. */
    __asm__ volatile("" : "+r"(length), "+r"(name_length));
    if (length < START_HEAD_BYTES)
        word->head[length] = byte;
    if (name_length < START_NAME_BYTES - 1)
        word->name.text[name_length] = byte;
    if (byte == '/') {
        __builtin_memset(&word->name, 0, sizeof(word->name));
        word->name_length = 0;
    }
    word->hash = (word->hash + (__u8)byte) * 0x100000001b3ULL;
    word->has_equals |= byte == '=';
}

START_INLINE bool start_is_option(const struct start_word *word)
{
    return START_HAS_PREFIX(word->head, "--");
}

/* These return whether the answer is there. */
START_INLINE bool start_end_loader_word(struct start_reader *r)
{
    const struct start_word *word = &r->word;
    if (r->place == START_LOADER_SKIPPED) {
        r->place = START_LOADER_ARGUMENT;
    } else if (!start_is_option(word)) {
        r->name = word->name;
        return true;
    } else if (!word->has_equals && !START_EQUALS(word->head, "--") &&
               !START_EQUALS(word->head, "--inhibit-cache")) {
        /* The others that take no value, such as --list, run no program. */
        r->place = START_LOADER_SKIPPED;
    }
    return false;
}

START_INLINE bool start_end_word(struct start_reader *r)
{
    const struct start_word *word = &r->word;
    if (r->place == START_PATH) {
        r->is_by_handle =
            START_HAS_PREFIX(word->head, "/proc/") || START_HAS_PREFIX(word->head, "/dev/fd/");
        if (r->is_by_handle)
            return true;
        r->name = word->name;
        r->path_hash = word->hash;
        r->at = r->arguments;
    } else if (r->place == START_ARGUMENT_0) {
        r->interpreter = word->name;
        if (!start_names_differ(&r->name, &word->name))
            return true;
    } else if (word->hash == r->path_hash) {
        r->name = r->interpreter;
        return true;
    }
    return r->place++ == START_ARGUMENT_2;
}

START_INLINE bool start_take(struct start_reader *r, char byte)
{
    r->at++;
    /* Titles start with the program's name, as in "nginx: worker process". */
    bool ends_title = r->has_title && r->place == START_LOADER_ARGUMENT &&
                      !start_is_option(&r->word) && (byte == ' ' || byte == ':');
    if (byte && !ends_title) {
        start_add_byte(&r->word, byte);
        return false;
    }
    bool is_done = r->place >= START_LOADER_SKIPPED ? start_end_loader_word(r) : start_end_word(r);
    __builtin_memset(&r->word, 0, sizeof(r->word));
    return is_done || r->at >= r->arguments_end;
}
