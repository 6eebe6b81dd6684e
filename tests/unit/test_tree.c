/* Random profiles against a naive model: a table from a whole stack, as text, to its value. */
#include <profile.pb-c.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "format/gzip.h"
#include "format/input.h"
#include "format/location_list.h"
#include "format/pprof.h"
#include "format/varint.h"
#include "profile/call_tree.h"
#include "report/function_index.h"
#include "report/view_private.h"
#include "tests/unit/made_up_window.h"

#define SEEDS 40
#define MAX_DEPTH 9

/* Few enough that stacks share much, recurse, and sort around ';' and ' '. */
static const char *const NAMES[] = {"a", "a.b", "a b", "ab", "b", "c", "main", "é"};
static const char *const SERVICES[] = {"db", "web"};
static const char *const THREADS[] = {"t1", "t2", "t3"};

typedef struct {
    const char *service, *thread;
    const char *names[MAX_DEPTH + 1];
    size_t depth;
    int64_t samples;
} Stack;

typedef GHashTable Model;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Model, g_hash_table_unref)

static Model *model_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static int64_t model_get(Model *model, const char *key)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(model, key));
}

static void model_add(Model *model, const char *key, int64_t value)
{
    g_hash_table_insert(model, g_strdup(key), GSIZE_TO_POINTER(model_get(model, key) + value));
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *model_text(Model *model)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, model);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);)
        g_ptr_array_add(lines, g_strdup_printf("%s %zu\n", (char *)key, GPOINTER_TO_SIZE(value)));
    g_ptr_array_sort(lines, compare_lines);
    g_ptr_array_add(lines, NULL);
    return g_strjoinv("", (char **)lines->pdata);
}

#define PICK(chance, array) (array)[g_rand_int_range(chance, 0, G_N_ELEMENTS(array))]

static GArray *random_stacks(uint32_t seed)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(seed);
    GArray *stacks = g_array_new(false, true, sizeof(Stack));
    g_array_set_size(stacks, g_rand_int_range(chance, 60, 300));
    for (size_t i = 0; i < stacks->len; i++) {
        Stack *stack = &g_array_index(stacks, Stack, i);
        stack->service = SERVICES[i % G_N_ELEMENTS(SERVICES)];
        stack->thread = PICK(chance, THREADS);
        stack->samples = g_rand_int_range(chance, 1, 1000);
        stack->depth = g_rand_int_range(chance, 1, MAX_DEPTH + 1);
        for (size_t depth = 0; depth < stack->depth; depth++)
            stack->names[depth] = PICK(chance, NAMES);
        if (g_rand_int_range(chance, 0, 10) == 0)
            stack->names[0] = g_rand_boolean(chance) ? MARKER_TRUNCATED : MARKER_INCOMPLETE;
    }
    return stacks;
}

/* One name has several addresses and lines, and some frames are inlined. */
static Profile *profile_of(const Stack *stacks, size_t count)
{
    Profile *profile = profile_new(CAPTURE_COLUMNS, COLUMN_LONGEST + 1);
    *profile_info(profile) = (ProfileInfo){1000, 50, 7, "host", .default_type = "cpu"};
    for (const Stack *stack = stacks; stack < stacks + count; stack++) {
        FrameId frames[MAX_DEPTH];
        for (size_t i = 0; i < stack->depth; i++) {
            Frame frame = {.function = stack->names[i], .kind = FRAME_MARKER};
            if (!name_is_root_marker(frame.function))
                frame = (Frame){stack->names[i],
                                "raw",
                                "f.c",
                                "/bin/x",
                                "ab12",
                                .address = stack->samples % 3,
                                .line = stack->samples % 2,
                                .kind = i % 2 ? FRAME_JIT : FRAME_NATIVE,
                                .inlined = i == 2,
                                .unnamed = i == 4};
            frames[i] = profile_intern_frame(profile, &frame);
        }
        int64_t values[] = {stack->samples, 7 * stack->samples, 0, 0, stack->samples};
        ServiceId service =
            profile_intern_service(profile, stack->service, &(Label){"unit", "u"}, 1);
        profile_add(profile, &(Sample){service, &(Label){SCOPE_THREAD, stack->thread}, 1, frames,
                                       stack->depth, values});
    }
    return profile;
}

typedef struct {
    GArray *stacks;
    const Stack *begin, *end;
    Profile *profile;
} Case;

static void for_each_case(gconstpointer check)
{
    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        g_test_message("seed %u", seed);
        g_autoptr(GArray) stacks = random_stacks(seed);
        const Stack *begin = (const Stack *)stacks->data;
        g_autoptr(Profile) profile = profile_of(begin, stacks->len);
        ((void (*)(const Case *))check)(&(Case){stacks, begin, begin + stacks->len, profile});
    }
}

static GBytes *viewed(Profile *profile, ViewOptions options)
{
    g_autoptr(View) view = view_new(&options, NULL);
    view_add(view, profile);
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    g_assert_true(view_write(view, out, NULL));
    fclose(out);
    return g_bytes_new_with_free_func(text, size, free, text);
}

static void assert_folded(Profile *profile, ViewOptions options, Model *expected)
{
    options.format = FORMAT_FOLDED;
    g_autoptr(GBytes) folded = viewed(profile, options);
    g_autofree char *text = model_text(expected);
    g_assert_cmpstr(g_bytes_get_data(folded, NULL), ==, text);
}

static void model_add_stack(Model *model, const char *scope, const Stack *stack)
{
    g_autofree char *frames = g_strjoinv(";", (char **)stack->names);
    g_autofree char *key = g_strconcat(scope ? scope : "", scope ? ";" : "", frames, NULL);
    model_add(model, key, stack->samples);
}

static Model *model_by_service(const Case *test)
{
    Model *model = model_new();
    for (const Stack *stack = test->begin; stack < test->end; stack++)
        model_add_stack(model, stack->service, stack);
    return model;
}

static void check_insert(const Case *test)
{
    g_autoptr(Model) model = model_by_service(test);
    assert_folded(test->profile, (ViewOptions){0}, model);
}

static void check_scopes(const Case *test)
{
    g_autoptr(Model) by_thread = model_new(), of_two_threads = model_new();
    for (const Stack *stack = test->begin; stack < test->end; stack++) {
        model_add_stack(by_thread, stack->thread, stack);
        if (g_str_equal(stack->service, "db") && !g_str_equal(stack->thread, "t2"))
            model_add_stack(of_two_threads, NULL, stack);
    }
    assert_folded(test->profile, (ViewOptions){.by = "thread"}, by_thread);
    ViewOptions options = {.services = (char *[]){"db", NULL},
                           .where = (char *[]){"thread=t1", "thread=t3", "unit=u", NULL}};
    assert_folded(test->profile, options, of_two_threads);
}

static void check_operations(const Case *test)
{
    g_autoptr(Model) reversed = model_new(), renamed = model_new(), focused = model_new();
    for (const Stack *stack = test->begin; stack < test->end; stack++) {
        Stack backwards = *stack, shortened = *stack;
        for (size_t i = 0; i < stack->depth; i++) {
            backwards.names[i] = stack->names[stack->depth - 1 - i];
            shortened.names[i] = stack->names[i][0] == 'a' ? "b" : stack->names[i];
        }
        model_add_stack(reversed, stack->service, &backwards);
        model_add_stack(renamed, stack->service, &shortened);
        if (g_strv_contains(stack->names, "main") && !g_strv_contains(stack->names, "c"))
            model_add_stack(focused, NULL, stack);
    }
    assert_folded(test->profile, (ViewOptions){.reverse = true}, reversed);
    assert_folded(test->profile, (ViewOptions){.renames = (char *[]){"^a.*=b", NULL}}, renamed);
    assert_folded(test->profile,
                  (ViewOptions){.by = "none",
                                .focus = (char *[]){"main", NULL},
                                .ignore = (char *[]){"^c$", NULL}},
                  focused);
}

typedef struct {
    const Profile *profile;
    Model *model;
} Description;

static void describe_sample(const Sample *sample, void *context)
{
    const Description *description = context;
    size_t count;
    const Label *labels = profile_service_labels(description->profile, sample->service, &count);
    g_autoptr(GString) key =
        g_string_new(profile_service_name(description->profile, sample->service));
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(key, " {%s=%s}", labels[i].key, labels[i].value);
    for (size_t i = 0; i < sample->scope_count; i++)
        g_string_append_printf(key, " %s=%s", sample->scopes[i].key, sample->scopes[i].value);
    for (size_t i = 0; i < sample->frame_count; i++) {
        Frame frame = profile_frame(description->profile, sample->frames[i]);
        g_string_append_printf(key, ";%s %s %s %s %s %d %u %d %d %d", frame.function,
                               frame.system_name, frame.file, frame.module, frame.build_id,
                               (int)frame.address, frame.line, frame.kind, frame.inlined,
                               frame.unnamed);
    }
    for (size_t i = 0; i < profile_column_count(description->profile); i++) {
        const Column *column = profile_column(description->profile, i);
        g_string_append_printf(key, " %s %s %d %d", column->type, column->unit, column->is_max,
                               (int)sample->values[i]);
    }
    model_add(description->model, key->str, 1);
}

static char *describe(const Profile *profile)
{
    g_autoptr(Model) model = model_new();
    profile_visit_all(profile, describe_sample, &(Description){profile, model});
    return model_text(model);
}

static void assert_same(const Profile *left, const Profile *right)
{
    g_autofree char *left_text = describe(left), *right_text = describe(right);
    g_assert_cmpstr(left_text, ==, right_text);
}

static void check_merge(const Case *test)
{
    size_t half = test->stacks->len / 2;
    g_autoptr(Profile) first = profile_of(test->begin, half);
    g_autoptr(Profile) second = profile_of(test->begin + half, test->stacks->len - half);
    profile_info(second)->start_ns = 400;
    g_autoptr(Profile) merged = profile_new(CAPTURE_COLUMNS, CPU_COLUMN_COUNT);
    profile_merge(merged, second);
    profile_merge(merged, first);
    assert_same(merged, test->profile);
    g_assert_cmpint(profile_info(merged)->start_ns, ==, 400);
    g_assert_cmpint(profile_info(merged)->duration_ns, ==, 650);
}

static void check_pprof(const Case *test)
{
    const char *const comments[] = {"one", "two", NULL};
    g_autoptr(GBytes) plain = pprof_encode(test->profile, comments);
    g_autoptr(GBytes) packed = gzip_compress(plain, 1);
    g_auto(GStrv) read_comments = NULL;
    g_autoptr(Profile) read = pprof_decode(packed, &read_comments, NULL);
    assert_same(read, test->profile);
    g_assert_cmpstrv(read_comments, comments);

    g_autoptr(GBytes) again = pprof_encode(read, comments);
    g_assert_true(g_bytes_equal(plain, again));
}

static void check_bare_formats(const Case *test)
{
    g_autoptr(Model) model = model_by_service(test);
    const ViewFormat formats[] = {FORMAT_FOLDED, FORMAT_PYROSCOPE_TREE};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        g_autoptr(GBytes) bytes = viewed(test->profile, (ViewOptions){.format = formats[i]});
        g_auto(BareProfile) bare = bare_profile_make();
        Profile *unused;
        g_assert_true(input_decode("", bytes, &bare, NULL, &unused, NULL));
        assert_folded(bare.profile, (ViewOptions){0}, model);
    }
}

/* The total of each stack's every prefix. */
static Model *model_of_totals(const Case *test)
{
    Model *totals = model_new();
    for (const Stack *stack = test->begin; stack < test->end; stack++) {
        g_autoptr(GString) key = g_string_new("all");
        model_add(totals, key->str, stack->samples);
        for (size_t i = 0; i <= stack->depth; i++) {
            g_string_append_printf(key, ";%s", i ? stack->names[i - 1] : stack->service);
            model_add(totals, key->str, stack->samples);
        }
    }
    return totals;
}

/* Takes the tree's nodes out of `totals`, and returns the smallest total among them. */
static int64_t check_nodes(const CallTree *tree, Model *totals)
{
    int64_t smallest = INT64_MAX;
    g_auto(GStrv) paths = g_new0(char *, tree->count + 1);
    for (uint32_t i = 0; i < tree->count; i++) {
        const CallNode *node = &tree->nodes[i];
        paths[i] = i ? g_strjoin(";", paths[node->parent], node->name, NULL) : g_strdup(node->name);
        int64_t sum = node->self;
        const char *previous = "";
        for (uint32_t child = i + 1; child < node->end; child = tree->nodes[child].end) {
            g_assert_cmpuint(tree->nodes[child].parent, ==, i);
            g_assert_cmpstr(previous, <, tree->nodes[child].name);
            previous = tree->nodes[child].name;
            sum += tree->nodes[child].total;
        }
        g_assert_cmpint(sum, ==, node->total);
        if (g_str_equal(node->name, MARKER_OTHER))
            continue;
        g_assert_cmpint(node->total, ==, model_get(totals, paths[i]));
        g_hash_table_remove(totals, paths[i]);
        smallest = MIN(smallest, node->total);
    }
    return smallest;
}

static void check_pruned_tree(const Case *test)
{
    for (size_t limit = 0; limit < 2000; limit = 4 * limit + 1) {
        g_autoptr(CallTree) tree =
            call_tree_build(test->profile, &(CallTreeOptions){.max_nodes = limit});
        g_autoptr(Model) totals = model_of_totals(test);
        int64_t smallest = check_nodes(tree, totals);
        g_assert_cmpint(tree->pruned, ==, g_hash_table_size(totals) > 0);
        if (tree->pruned) {
            g_assert_cmpuint(tree->count - 1, <=, limit);
            g_assert_cmpuint(tree->count, >=, limit);
        }
        GHashTableIter cut;
        g_hash_table_iter_init(&cut, totals);
        for (void *total; g_hash_table_iter_next(&cut, NULL, &total);)
            g_assert_cmpint(GPOINTER_TO_SIZE(total), <=, smallest);
    }
}

static void check_index(const Case *test)
{
    g_auto(FunctionIndex) index = function_index_make(test->profile);
    int64_t unclaimed = (int64_t)profile_ledger(test->profile).taken;
    for (const FunctionRow *row = index.functions; row < index.functions + index.function_count;
         row++) {
        int64_t self = 0, total = 0;
        for (const Stack *stack = test->begin; stack < test->end; stack++) {
            if (!g_str_equal(stack->service, index.scopes[row->scope].name))
                continue;
            self += g_str_equal(stack->names[stack->depth - 1], row->name) * stack->samples;
            total += g_strv_contains(stack->names, row->name) * stack->samples;
        }
        g_assert_cmpint(row->self[COLUMN_SAMPLES], ==, self);
        g_assert_cmpint(row->total[COLUMN_SAMPLES], ==, total);
        unclaimed -= self;
    }
    g_assert_cmpint(unclaimed, ==, 0);
}

/* Fields are written without protobuf-c, so it is the judge of them. */
static void test_pprof_follows_the_schema(void)
{
    g_autofree char *long_name = g_strnfill(200, 'x');
    g_autoptr(Profile) profile = made_up_window(
        (WindowSpec){.services = 300, .samples = 2, .max_depth = 200, .prefix = long_name});
    strcpy(profile_info(profile)->hostname, "host\xff");
    g_autoptr(GBytes) plain = pprof_encode(profile, NULL);
    Pprof__Profile *read =
        pprof__profile__unpack(NULL, g_bytes_get_size(plain), g_bytes_get_data(plain, NULL));
    g_assert_nonnull(read);
    g_assert_cmpuint(pprof__profile__get_packed_size(read), ==, g_bytes_get_size(plain));
    g_assert_cmpuint(read->n_sample, ==, 600);
    g_assert_cmpuint(read->n_location, ==, read->n_function);
    g_assert_true(read->sample[599]->label[1]->of_service);
    g_assert_cmpstr(read->string_table[read->hostname], ==, "host\\xff");

    g_autoptr(GHashTable) strings = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < read->n_string_table; i++)
        g_assert_true(g_hash_table_add(strings, read->string_table[i]));
    pprof__profile__free_unpacked(read, NULL);
}

/* An odd frame is inlined into the one before it. Ids take one to five bytes. */
static uint32_t pop_made_up_location(void *context G_GNUC_UNUSED, const FrameId *frames,
                                     size_t *depth)
{
    uint32_t id = 0;
    do
        id = id * 2654435761U + frames[--*depth] + 1;
    while (*depth > 0 && frames[*depth] % 2);
    return id;
}

static void test_location_lists_owe_nothing_to_earlier_ones(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    LocationList list = {0};
    FrameId frames[600];
    for (int32_t i = 0, depth = 0; i < 3000; i++) {
        int32_t shared = g_rand_int_range(random, 0, depth + 1);
        depth = g_rand_int_range(random, shared, MAX(shared, i / 5) + 1);
        for (int32_t at = shared; at < depth; at++)
            frames[at] = g_rand_int_range(random, 0, 4);

        uint8_t expected[G_N_ELEMENTS(frames) * VARINT_MAX_BYTES];
        size_t expected_size = 0, size;
        for (size_t left = depth; left > 0;)
            expected_size +=
                varint_write(pop_made_up_location(NULL, frames, &left), expected + expected_size);
        const uint8_t *bytes =
            location_list_update(&list, &(Sample){.frames = frames, .frame_count = depth},
                                 pop_made_up_location, NULL, &size);
        g_assert_cmpmem(bytes, size, expected, expected_size);
    }
    location_list_clear(&list);
}

static void test_frames_get_the_same_ids_together(void)
{
    g_autofree char *long_name = g_strnfill(3000, 'x');
    const char *texts[] = {NULL, "", "a", "b", "é", "1234567\xff", "12345678\xff", long_name};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Frame frames[500];
    for (Frame *frame = frames; frame < frames + G_N_ELEMENTS(frames); frame++) {
        const char *chosen[5];
        for (size_t i = 0; i < G_N_ELEMENTS(chosen); i++)
            chosen[i] = texts[g_rand_int_range(random, 0, G_N_ELEMENTS(texts))];
        *frame =
            (Frame){chosen[0], chosen[1], chosen[2], chosen[3], chosen[4], .line = frame - frames};
    }

    g_autoptr(Profile) profile = profile_new(NULL, 0);
    for (size_t done = 0, taken; done < G_N_ELEMENTS(frames); done += taken) {
        FrameId ids[FRAMES_AT_ONCE];
        taken = profile_intern_frames(profile, frames + done, G_N_ELEMENTS(frames) - done, ids);
        g_assert_cmpuint(taken, >, 0);
        for (size_t i = 0; i < taken; i++) {
            g_assert_cmpuint(ids[i], ==, profile_intern_frame(profile, &frames[done + i]));
            g_assert_true(g_utf8_validate(profile_frame(profile, ids[i]).function, -1, NULL));
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/tree/insert", check_insert, for_each_case);
    g_test_add_data_func("/tree/scopes", check_scopes, for_each_case);
    g_test_add_data_func("/tree/operations", check_operations, for_each_case);
    g_test_add_data_func("/tree/merge", check_merge, for_each_case);
    g_test_add_data_func("/tree/pprof", check_pprof, for_each_case);
    g_test_add_func("/tree/pprof-schema", test_pprof_follows_the_schema);
    g_test_add_data_func("/tree/bare-formats", check_bare_formats, for_each_case);
    g_test_add_data_func("/tree/pruned-tree", check_pruned_tree, for_each_case);
    g_test_add_data_func("/tree/index", check_index, for_each_case);
    g_test_add_func("/tree/location-lists", test_location_lists_owe_nothing_to_earlier_ones);
    g_test_add_func("/tree/frames-together", test_frames_get_the_same_ids_together);
    return g_test_run();
}
