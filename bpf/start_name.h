/* The name that a process was started by, where its executable's does not tell: the link to a
 * multi-call program, or the program that a loader was asked to run. Compiles for BPF and for user
 * space.
 *
 * execve leaves the path that it was given just after the environment, where programs that rewrite
 * their arguments leave it alone. For a script that is the script's path, which is then also the
 * first or second argument, after the interpreter's.
 *
 * After start_begin(), give start_take() the process's byte at `at` until it returns true. A
 * loader's argument may have been overwritten with anything. So if start_needs_proof(), give
 * start_meet_code() the files whose code is mapped, and end with start_judge(). */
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
    __u32 tail;        /* its last four bytes */
    __u32 has_version; /* its name holds ".so." */
};

enum start_place {
    START_PATH,
    START_ARGUMENT_0,
    START_ARGUMENT_1,
    START_ARGUMENT_2,
    START_LOADER_SKIPPED, /* the loader's own name, or an option's value */
    START_LOADER_ARGUMENT,
    START_LOADER_ENVIRONMENT,
};

struct start_reader {
    union start_name name; /* the answer, or "" */
    __u32 is_by_handle;    /* the path was /proc/self/exe or a descriptor, so it has no name */

    __u32 place, has_other_code, is_proven;
    __u64 at, arguments, arguments_end, environment_end, path_hash;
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

#define START_DOT_SO ('.' << 16 | 's' << 8 | 'o')

/* ld.so, ld.so.N, ld-linux*.so*, ld-musl*.so*, and ld-2.*.so up to glibc 2.33. */
START_INLINE bool start_is_loader(const struct start_word *word)
{
    const char *name = word->name.text;
    bool is_library = word->has_version || (word->tail & 0xffffff) == START_DOT_SO;
    return is_library && (START_HAS_PREFIX(name, "ld-linux") || START_HAS_PREFIX(name, "ld-2.") ||
                          START_HAS_PREFIX(name, "ld-musl") || START_EQUALS(name, "ld.so") ||
                          (START_HAS_PREFIX(name, "ld.so.") && (__u8)(name[6] - '0') <= 9));
}

START_INLINE void start_begin(struct start_reader *r, __u64 arguments, __u64 arguments_end,
                              __u64 environment_end)
{
    __builtin_memset(r, 0, sizeof(*r));
    r->at = r->environment_end = environment_end;
    r->arguments = arguments;
    r->arguments_end = arguments_end;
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
        word->name_length = word->has_version = 0;
    }
    word->tail = word->tail << 8 | (__u8)byte;
    word->has_version |= word->tail == (START_DOT_SO << 8 | '.');
    word->hash = (word->hash + (__u8)byte) * 0x100000001b3ULL;
    word->has_equals |= byte == '=';
}

START_INLINE bool start_takes_value(const char *option)
{
    return START_EQUALS(option, "--library-path") || START_EQUALS(option, "--inhibit-rpath") ||
           START_EQUALS(option, "--preload") || START_EQUALS(option, "--audit") ||
           START_EQUALS(option, "--argv0") || START_HAS_PREFIX(option, "--glibc-hwcaps-");
}

START_INLINE bool start_end_without_name(struct start_reader *r)
{
    __builtin_memset(&r->name, 0, sizeof(r->name));
    return true;
}

/* These return whether the answer is there. */
START_INLINE bool start_end_loader_word(struct start_reader *r)
{
    const struct start_word *word = &r->word;
    if (r->place == START_LOADER_ENVIRONMENT) {
        /* With LD_TRACE_LOADED_OBJECTS, which ldd sets, the program is not run. */
        return START_HAS_PREFIX(word->head, "LD_TRACE_LOADED_") && start_end_without_name(r);
    }
    if (r->place == START_LOADER_SKIPPED) {
        r->place = START_LOADER_ARGUMENT;
    } else if (!START_HAS_PREFIX(word->head, "--")) {
        r->name = word->name;
        r->place = START_LOADER_ENVIRONMENT;
        r->at = r->arguments_end;
    } else if (start_takes_value(word->head)) {
        r->place = START_LOADER_SKIPPED;
    } else {
        /* The others, such as --list, run no program. */
        return !word->has_equals && !START_EQUALS(word->head, "--") &&
               !START_EQUALS(word->head, "--inhibit-cache");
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
        r->at = r->arguments;
        if (start_is_loader(word)) {
            r->place = START_LOADER_SKIPPED;
            return false;
        }
        r->name = word->name;
        r->path_hash = word->hash;
    } else if (r->place == START_ARGUMENT_0) {
        if (!start_names_differ(&r->name, &word->name))
            return true;
    } else if (word->hash == r->path_hash) {
        return start_end_without_name(r);
    }
    return r->place++ == START_ARGUMENT_2;
}

START_INLINE bool start_take(struct start_reader *r, char byte)
{
    r->at++;
    if (byte) {
        start_add_byte(&r->word, byte);
        return false;
    }
    bool is_done = r->place >= START_LOADER_SKIPPED ? start_end_loader_word(r) : start_end_word(r);
    __builtin_memset(&r->word, 0, sizeof(r->word));
    return is_done ||
           r->at >= (r->place == START_LOADER_ENVIRONMENT ? r->environment_end : r->arguments_end);
}

START_INLINE bool start_needs_proof(const struct start_reader *r)
{
    return r->place == START_LOADER_ENVIRONMENT;
}

/* For a file other than the executable. Returns whether that is the proof. */
START_INLINE bool start_meet_code(struct start_reader *r, const union start_name *file)
{
    r->has_other_code = true;
    r->is_proven = !start_names_differ(&r->name, file);
    return r->is_proven;
}

/* While the loader's is the only code, nothing has run that could overwrite an argument. */
START_INLINE void start_judge(struct start_reader *r, bool has_met_all)
{
    if (!r->is_proven && (r->has_other_code || !has_met_all))
        start_end_without_name(r);
}
