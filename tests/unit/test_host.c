#include <linux/capability.h>
#include <string.h>

#include "capture/sampler/host.h"

#define BIT(name) (UINT64_C(1) << CAP_##name)
#define NARROW                                                                                     \
    (BIT(BPF) | BIT(PERFMON) | BIT(SYS_PTRACE) | BIT(DAC_READ_SEARCH) | BIT(CHECKPOINT_RESTORE))

/* `cause` is NULL where the check must pass. */
static void assert_verdict(bool passed, GError **error, const char *cause)
{
    g_assert_cmpint(passed, ==, cause == NULL);
    if (cause && !strstr((*error)->message, cause))
        g_assert_cmpstr((*error)->message, ==, cause);
    g_clear_error(error);
}

static void test_versions(void)
{
    const char *cases[][4] = {
        {"5.15.0-91-generic", "", "", NULL},
        {"5.19.17", "", "", "deadlock"},
        {"6.0.19", "", "", "deadlock"},
        {"6.1.35", "", "", "deadlock"},
        {"6.1.36", "", "", NULL},
        {"6.2.16", "", "", "deadlock"},
        {"6.3.9-arch1", "", "", "deadlock"},
        {"6.3.10", "", "", NULL},
        {"6.12-rc1", "", "", NULL},
        {"7.0.0", "", "", NULL},
        {"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "", "6.1.27"},
        {"6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)", "", NULL},
        {"6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.79\n", NULL},
        {"6.1.60", "#1 SMP Debian 1:9", "", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Host host = {0};
        g_strlcpy(host.kernel.release, cases[i][0], sizeof(host.kernel.release));
        g_strlcpy(host.kernel.version, cases[i][1], sizeof(host.kernel.version));
        g_strlcpy(host.version_signature, cases[i][2], sizeof(host.version_signature));
        GError *error = NULL;
        assert_verdict(host_check_usercopy(&host, USERCOPY_UNSEEN, false, &error), &error,
                       cases[i][3]);
        assert_verdict(host_check_usercopy(&host, USERCOPY_NO_CALL, true, &error), &error,
                       cases[i][3]);
        g_assert_true(host_check_usercopy(&host, USERCOPY_FIXED, true, NULL));
        g_assert_true(host_check_usercopy(&host, USERCOPY_UNCHECKED, true, NULL));
        assert_verdict(host_check_usercopy(&host, USERCOPY_DEADLOCKS, true, &error), &error,
                       "can deadlock");
    }
}

static void test_hidden_backports(void)
{
    Host host = {.kernel.release = "5.14.0-503.el9.x86_64"};
    GError *error = NULL;
    assert_verdict(host_check_usercopy(&host, USERCOPY_UNSEEN, true, &error), &error, "CAP_SYSLOG");
}

static void test_x86_code(void)
{
    const uint8_t bytes[] = {
        0x8b, 0x80, 0x34, 0x14, 0,    0,       /* mov 0x1434(%rax),%eax */
        0x89, 0x80, 0x38, 0x14, 0,    0,       /* mov %eax,0x1438(%rax) */
        0x83, 0xbc, 0x24, 0x40, 0x14, 0, 0, 0, /* cmpl $0,0x1440(%rsp) */
        0xe8, 0xe7, 0xef, 0xff, 0xff,          /* call 0x4000 */
    };
    MachineCode code = {bytes, sizeof(bytes), 0x5000, false};
    g_assert_cmpuint(usercopy_find_call(&code, 0x4000), ==, 20);
    g_assert_cmpuint(usercopy_find_call(&code, 0x4020), ==, sizeof(bytes));
    g_assert_cmpuint(usercopy_find_call(&code, 0x4009), ==, 20);
    g_assert_true(usercopy_reads_field(&code, 0x1434));
    g_assert_true(usercopy_reads_field(&code, 0x1440));
    g_assert_false(usercopy_reads_field(&code, 0x1438));
}

static void test_arm64_code(void)
{
    const uint32_t words[] = {
        0xb94d0422, /* ldr w2, [x1, #0xd04] */
        0xb90d0822, /* str w2, [x1, #0xd08] */
        0x97fffbfe, /* bl 0x4000 */
    };
    MachineCode code = {(const uint8_t *)words, sizeof(words), 0x5000, true};
    g_assert_cmpuint(usercopy_find_call(&code, 0x4000), ==, 8);
    g_assert_cmpuint(usercopy_find_call(&code, 0x4020), ==, sizeof(words));
    g_assert_true(usercopy_reads_field(&code, 0xd04));
    g_assert_false(usercopy_reads_field(&code, 0xd08));
}

static void test_capabilities(void)
{
    const struct {
        Host host;
        const char *cause;
    } cases[] = {
        {{.capabilities = NARROW, .perf_event_paranoid = 2}, NULL},
        {{.capabilities = NARROW, .perf_event_paranoid = 3}, "CAP_SYS_ADMIN is missing"},
        {{.capabilities = NARROW | BIT(SYS_ADMIN), .perf_event_paranoid = 4}, NULL},
        {{.capabilities = NARROW & ~BIT(BPF)}, ": CAP_BPF is missing"},
        {{.capabilities = BIT(SYS_ADMIN)}, ": CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH are missing"},
        {{.capabilities = UINT64_MAX, .own_user_namespace = true}, "user namespace"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        assert_verdict(host_check_capabilities(&cases[i].host, &error), &error, cases[i].cause);
    }
}

static void test_btf_and_lockdown(void)
{
    Host host = {.locked_down = true};
    GError *error = NULL;
    assert_verdict(host_check_btf(&host, &error), &error, "CONFIG_DEBUG_INFO_BTF");
    assert_verdict(host_check_lockdown(&host, &error), &error, "lockdown=integrity");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/host/usercopy/versions", test_versions);
    g_test_add_func("/host/usercopy/hidden-backports", test_hidden_backports);
    g_test_add_func("/host/usercopy/x86-code", test_x86_code);
    g_test_add_func("/host/usercopy/arm64-code", test_arm64_code);
    g_test_add_func("/host/capabilities", test_capabilities);
    g_test_add_func("/host/btf-and-lockdown", test_btf_and_lockdown);
    return g_test_run();
}
