#include <string.h>

#include "config/config.h"
#include "config/file.h"

static Config *parse(const char *text)
{
    Config *config = config_new();
    g_autoptr(GError) error = NULL;
    config_read_text(config, "/etc/x.conf", text, strlen(text), &error);
    g_assert_no_error(error);
    return config;
}

static char *shown(const char *text)
{
    g_autoptr(Config) config = parse(text);
    json_auto_t *json = config_to_json(config);
    return json_dumps(json, 0);
}

static void test_defaults(void)
{
    g_autoptr(Config) config = parse("");
    g_assert_cmpuint(config->capture.frequency, ==, 49);
    g_assert_cmpint(config->capture.interval_ns, ==, 15 * NS_PER_S);
    g_assert_null(config->push.url);
    g_assert_cmpstr(config->history.state_dir, ==, "/var/lib/smolder");
    g_assert_cmpstr(config->control.socket_path, ==, "/run/smolder/smolder.sock");
}

static void test_every_type(void)
{
    g_autoptr(Config) config = parse("[sampling]\nfrequency = 99\ninterval = 1m30s\noff-cpu = on\n"
                                     "[history]\nmax-size = 1.5G\nstate-dir = data/\n"
                                     "[push]\nendpoint = Ingest\nscope-labels = Process thread\n"
                                     "header = A: b, c\nheader = \"D: e ; f\"\nusername = a#b\n"
                                     "[targets]\nexclude-executable = \"/My App/*\", b\n"
                                     "exclude-executable = c\n");
    g_assert_cmpuint(config->capture.frequency, ==, 99);
    g_assert_cmpint(config->capture.interval_ns, ==, 90 * NS_PER_S);
    g_assert_true(config->capture.kinds[KIND_OFF_CPU]);
    g_assert_cmpuint(config->history.max_bytes, ==, 1536 * MIB);
    g_assert_cmpstr(config->history.state_dir, ==, "/etc/data");
    g_assert_cmpint(config->push.endpoint, ==, ENDPOINT_INGEST);
    g_assert_cmpstr(config->push.username, ==, "a#b");
    g_assert_cmpstrv(config->push.keep_scopes, ((const char *[]){"process", "thread", NULL}));
    g_assert_cmpstrv(config->push.headers, ((const char *[]){"A: b, c", "D: e ; f", NULL}));
    g_assert_cmpstrv(config->targets.exclude.globs[FACT_EXECUTABLE],
                     ((const char *[]){"/My App/*", "b", "c", NULL}));
}

static void test_spellings(void)
{
    g_autofree char *clean =
        shown("[sampling]\noff-cpu = yes\n[labels]\nenv = a b\n[rule web]\nunit = x, y\n");
    const char *spellings[] = {
        "\ufeff[sampling]\r\noff-cpu = yes\r\n[labels]\r\nenv = a b\r\n[rule web]\r\nunit = x, y",
        "[sampling]\roff-cpu=yes\r[labels]\renv=a b\r[rule web]\runit=x,y\r",
        "[ Sampling ]\n\tOFF_CPU\t=\tTRUE \n\n  [LABELS]\n  env: a b\n[Rule \"web\"]\n Unit = x "
        "y\n",
        "; a\n[sampling] # b\noff-cpu = \"1\" ; c\n[labels]\nenv = 'a b' # it's\n"
        "[rule:web]\nunit = \"x\", \"y\"\n",
        "# caf\xe9\n[sampling]\noff cpu\u00a0=\u00a0yes\n[labels]\nenv = \u201ca b\u201d\n"
        "[rule.web]\nunit = \"x, y\"\n",
        "[sampling]\noff-cpu = no\nfrequency = 7\n[labels]\nenv = z\ngone = 1\n[rule web]\nunit = "
        "q\n"
        "[sampling]\noff-cpu = yes\nfrequency =\n[labels]\nenv = a b\ngone =\n"
        "[rule web]\nunit =\nunit = x\nunit = y\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autofree char *result = shown(spellings[i]);
        g_assert_cmpstr(result, ==, clean);
    }
}

static void test_long_value(void)
{
    g_autofree char *token = g_strnfill(6000, 'x');
    g_autofree char *text = g_strdup_printf("[push]\nheader = X-Key: %s\n", token);
    g_autoptr(Config) config = parse(text);
    g_assert_cmpstr(config->push.headers[0] + strlen("X-Key: "), ==, token);
}

static void assert_refused(const char *text, size_t length, const char *pattern)
{
    g_autoptr(Config) config = config_new();
    g_autoptr(GError) error = NULL;
    g_assert_false(config_read_text(config, "x.conf", text, length, &error));
    if (!g_pattern_match_simple(pattern, error->message))
        g_assert_cmpstr(error->message, ==, pattern);
    g_assert_null(strstr(error->message, "hunter2"));
}

static void test_errors(void)
{
    const char *cases[][2] = {
        {"\r\n[sampling]\r\nfrequncy = 9", "x.conf:3: *in [sampling]. Did you mean \"frequency\"?"},
        {"[sampling]\nspeed = 9", "x.conf:2: \"speed\" *There are: frequency, interval, *"},
        {"[smapling]", "x.conf:1: *Did you mean \"sampling\"?"},
        {"[sampling]\nurl = http://a", "x.conf:2: \"url\" belongs under the line [push]."},
        {"url = http://a", "x.conf:1: \"url\" belongs under the line [push]."},
        {"[push]\ntoken = hunter2", "x.conf:2: *Did you mean \"token-file\"?"},
        {"[push]\nhunter2", "x.conf:2: this is neither *"},
        {"[push]\nheader = A: b\nhunter2hunter2hunter2hunter2==", "x.conf:3: *not a setting*"},
        {"[push", "x.conf:1: *as in [push]."},
        {"[push]\nusername = \"hunter2", "x.conf:2: *no closing one."},
        {"[push]\nurl = ftp://me:hunter2@a", "x.conf:2: url: *http*"},
        {"[push]\nheader = A: b\nheader = hunter2", "x.conf:3: header: a header must be one line*"},
        {"[push]\ntenant = a/b", "x.conf:2: tenant: \"a/b\" is not a tenant*"},
        {"[push]\nendpoint = otlp", "x.conf:2: endpoint: *push, ingest."},
        {"[push]\nscope-labels = thread, user", "x.conf:2: *\"user\" is not one of: process, *"},
        {"[sampling]\nfrequency = 0", "x.conf:2: *a whole number from 1 to 10000."},
        {"[sampling]\nfrequency = 49.5", "x.conf:2: *a whole number from 1 to 10000."},
        {"[sampling]\nfrequency = 4294967345", "x.conf:2: *from 1 to 10000."},
        {"[sampling]\ninterval = soon", "x.conf:2: interval: \"soon\" is not a duration*"},
        {"[sampling]\noff-cpu = maybe", "x.conf:2: *no, yes*"},
        {"[limits]\nmemory = 64", "x.conf:2: *from 16M to 64G."},
        {"[control]\nlisten = everywhere", "x.conf:2: listen: *"},
        {"[labels]\na-b = c", "x.conf:2: \"a-b\" cannot name a label*"},
        {"[labels]\n__name__ = c", "x.conf:2: *is reserved*"},
        {"[rule a]\nlabel.pyroscope_spy = c", "x.conf:2: *is reserved*"},
        {"[labels]\ncity = K\xf6ln", "x.conf:2: *not UTF-8*"},
        {"[rule]", "x.conf:1: a rule needs a title*"},
        {"[rule a]\nunits = b", "x.conf:2: *Did you mean \"unit\"?"},
        {"[rule a]\nname = {user}", "x.conf:2: {user} is not a variable. Use {cgroup}, *"},
        {"[rule a]\nlabel.v = {unit", "x.conf:2: *without a }."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
    assert_refused("\xff\xfe[\0p\0", 6, "x.conf:1: *UTF-16*");
}

static void test_label_limit_spans_rules(void)
{
    g_autoptr(GString) text = g_string_new("[labels]\nshared = x\n");
    for (int i = 1; i < 16; i++)
        g_string_append_printf(text, "[rule %d]\nlabel.shared = y\nlabel.own%d = z\n", i, i);
    config_free(parse(text->str));
    g_string_append(text, "label.last = z\n");
    assert_refused(text->str, text->len, "x.conf:48: *16 names of labels*");
}

static void test_secrets_are_masked(void)
{
    const char *cases[][2] = {
        {"[push]\nproxy = https://me:hunter2@a/b", "https://***@a/b"},
        {"[push]\nproxy = me:hun/ter@hunter2@a:1", "***@a:1"},
        {"[push]\nproxy = http://a/?key=hunter2", "http://a/?***"},
        {"[push]\nproxy = http://a/?key=x@hunter2", "http://***"},
        {"[push]\nheader = X-Key: hunter2", "X-Key: ***"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *json = shown(cases[i][0]);
        g_assert_nonnull(strstr(json, cases[i][1]));
        g_assert_null(strstr(json, "hunter2"));
    }
}

static void test_table(void)
{
    g_autoptr(Config) config = config_new();
    for (const Setting *setting = SETTINGS; setting->key; setting++) {
        g_assert_true(setting_find(setting->key) == setting);
        /* What is shown of a default can be typed back in. */
        json_auto_t *before = setting_to_json(setting, config);
        if (json_is_null(before) || json_is_array(before))
            continue;
        g_autofree char *text = json_dumps(before, JSON_ENCODE_ANY);
        g_assert_true(setting_assign(setting, config, text, "/", NULL));
        json_auto_t *after = setting_to_json(setting, config);
        g_assert_true(json_equal(before, after));
    }
}

static void test_changes_needing_restart(void)
{
    g_autoptr(Config) running = parse("");
    g_autoptr(Config) live = parse("[sampling]\nfrequency = 9\n[push]\nurl = http://a");
    g_autoptr(Config) fixed = parse("[sampling]\nmax-depth = 9\n[limits]\nring = 1M");
    g_assert_null(config_changes_needing_restart(running, live));
    g_autofree char *keys = config_changes_needing_restart(running, fixed);
    g_assert_cmpstr(keys, ==, "max-depth, ring");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/config/defaults", test_defaults);
    g_test_add_func("/config/every-type", test_every_type);
    g_test_add_func("/config/spellings", test_spellings);
    g_test_add_func("/config/long-value", test_long_value);
    g_test_add_func("/config/errors", test_errors);
    g_test_add_func("/config/label-limit-spans-rules", test_label_limit_spans_rules);
    g_test_add_func("/config/secrets-are-masked", test_secrets_are_masked);
    g_test_add_func("/config/table", test_table);
    g_test_add_func("/config/changes-needing-restart", test_changes_needing_restart);
    return g_test_run();
}
