#include "symbolizer/names/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "symbolizer/batch.h"

/* Back-references let a short name expand exponentially. */
#define MAX_EXPANSION (256 * 1024)

static const char *const CLONE_SUFFIXES[] = {
    "llvm", "__uniq", "isra", "part", "constprop", "cold", "lto_priv", "localalias", "specialized",
};

typedef struct {
    GString *text;
    jmp_buf too_long;
} Output;

static void collect(const char *piece, size_t length, void *context)
{
    Output *output = context;
    if (output->text->len + length > MAX_EXPANSION)
        longjmp(output->too_long, 1);
    g_string_append_len(output->text, piece, length);
}

typedef int (*Demangler)(const char *, int, demangle_callbackref, void *);

static bool try_demangler(Demangler demangler, const char *name, int flags, GString *text)
{
    Output output = {.text = g_string_truncate(text, 0)};
    if (setjmp(output.too_long))
        return false;
    return demangler(name, flags, collect, &output);
}

/* Without the compiler's marks on its copies and parts of a function. */
static size_t length_before_suffixes(const char *name)
{
    for (const char *dot = name; *dot && (dot = strchr(dot + 1, '.'));)
        for (size_t i = 0; i < G_N_ELEMENTS(CLONE_SUFFIXES); i++) {
            size_t length = strlen(CLONE_SUFFIXES[i]);
            if (strncmp(dot + 1, CLONE_SUFFIXES[i], length) == 0 &&
                (dot[1 + length] == '\0' || dot[1 + length] == '.'))
                return dot - name;
        }
    return strlen(name);
}

static bool is_word(char c)
{
    return g_ascii_isalnum(c) || c == '_';
}

/* The length of an operator's name at `at`, whose brackets enclose nothing; or 0. */
static size_t operator_length(const char *text, const char *at)
{
    static const char *const SIGNS[] = {
        "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">"};
    if (!g_str_has_prefix(at, "operator") || (at > text && is_word(at[-1])))
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(SIGNS); i++)
        if (g_str_has_prefix(at + strlen("operator"), SIGNS[i]))
            return strlen("operator") + strlen(SIGNS[i]);
    return 0;
}

/* Just past the bracket that closes the one at `at`, or NULL. Inside parentheses '<' and '>' may
 * be comparisons. */
static const char *skip_brackets(const char *text, const char *at)
{
    int angles = 0, parentheses = 0;
    for (; *at; at++) {
        size_t sign = operator_length(text, at);
        if (sign)
            at += sign - 1;
        else if (*at == '(' || *at == ')')
            parentheses += *at == '(' ? 1 : -1;
        else if (parentheses == 0 && (*at == '<' || (*at == '>' && at[-1] != '-')))
            angles += *at == '<' ? 1 : -1;
        if (angles == 0 && parentheses == 0)
            return at + 1;
    }
    return NULL;
}

/* Whether the bracket at `at` opens arguments of the name that `out` ends in, rather than
 * "(anonymous namespace)" or Rust's "<Type as Trait>". */
static bool opens_arguments(GString *out, const char *at, bool rust)
{
    char last = out->len ? out->str[out->len - 1] : '\0';
    if (rust && *at == '<' && last == ':')
        return !g_str_has_prefix(at, "<impl ");
    if (rust)
        return *at == '<' && is_word(last);
    return (*at == '<' || *at == '(') && last != '\0' && last != ':' &&
           !g_str_has_prefix(at, "(anonymous ");
}

static char *shorten(const char *text, bool rust)
{
    GString *out = g_string_new("");
    for (const char *at = text; *at;) {
        size_t sign = rust ? 0 : operator_length(text, at);
        if (sign) {
            g_string_append_len(out, at, sign);
            at += sign;
        } else if (g_str_has_prefix(at, "[abi:") && strchr(at, ']')) {
            at = strchr(at, ']') + 1;
        } else if (opens_arguments(out, at, rust)) {
            /* Rust's "name::<T>", and C++'s "operator< <T>". */
            while (out->len && strchr(": ", out->str[out->len - 1]))
                g_string_truncate(out, out->len - 1);
            at = skip_brackets(text, at) ?: at + strlen(at);
            if (g_str_has_prefix(at, " const::"))
                at += strlen(" const");
        } else {
            g_string_append_c(out, *at++);
        }
    }
    return g_string_free(out, false);
}

static char *demangle_stem(const char *stem, bool full)
{
    if (stem[0] != '_' || strlen(stem) >= DEMANGLE_MAX_NAME)
        return g_strdup(stem);

    /* Rust first: its older mangling is valid C++ too. */
    g_autoptr(GString) text = g_string_new("");
    bool rust = try_demangler(rust_demangle_callback, stem, 0, text);
    /* Its own limit refuses every name over 1024 bytes, which templates often exceed. */
    int flags = DMGL_NO_RECURSE_LIMIT | (full ? DMGL_PARAMS | DMGL_ANSI : DMGL_RET_DROP);
    if (!rust && !try_demangler(cplus_demangle_v3_callback, stem, flags, text))
        return g_strdup(stem);
    return full ? g_strdup(text->str) : shorten(text->str, rust);
}

/* Go puts type arguments right after a name, where a type of array or slice has no name before its
 * bracket. Java's int[] and C#'s int[,] have no arguments. A character that is not ASCII may be a
 * letter. */
static bool opens_go_arguments(const char *name, const char *at)
{
    return *at == '[' && at > name && (is_word(at[-1]) || at[-1] & 0x80) && at[1] != ']' &&
           at[1] != ',';
}

/* Go's names start with a package and a dot. Those of C++ and Rust, where DWARF has them unmangled,
 * have no dot before a bracket. */
bool demangle_is_go_generic(const char *name)
{
    const char *dot = name + strcspn(name, ".[<");
    for (const char *at = dot; *dot == '.' && (at = strchr(at + 1, '['));)
        if (opens_go_arguments(name, at))
            return true;
    return false;
}

/* Just past the bracket that closes the one at `at`, or the end of a name that has been cut. The
 * tag of a struct's field is a quoted string, which may hold any bracket. */
static const char *skip_go_arguments(const char *at)
{
    bool quoted = false;
    for (int depth = 0; *at; at++) {
        if (quoted && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted && *at == '[')
            depth++;
        else if (!quoted && *at == ']' && --depth == 0)
            return at + 1;
    }
    return at;
}

static char *shorten_go(const char *name)
{
    GString *out = g_string_new("");
    for (const char *at = name; *at && out->len < BATCH_MAX_STRING;) {
        if (opens_go_arguments(name, at)) {
            g_string_append(out, "[...]");
            at = skip_go_arguments(at);
        } else {
            g_string_append_c(out, *at++);
        }
    }
    return g_string_free(g_string_truncate(out, BATCH_MAX_STRING), false);
}

char *demangle(const char *name, bool full)
{
    if (demangle_is_go_generic(name))
        return full ? g_strndup(name, BATCH_MAX_STRING) : shorten_go(name);

    /* What follows an '@' is a symbol's version, or our mark on a stub. */
    g_autofree char *stem = g_strndup(name, strcspn(name, "@"));
    if (!full)
        stem[length_before_suffixes(stem)] = '\0';
    g_autofree char *text = demangle_stem(stem, full);
    return g_strdup_printf("%.*s%s", BATCH_MAX_STRING, text,
                           g_str_has_suffix(name, "@plt") ? "@plt" : "");
}
