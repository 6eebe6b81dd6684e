#include <ftw.h>
#include <glib/gstdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/in_root.h"
#include "config/config.h"
#include "config/file.h"

#define ID                                                                                         \
    "0123456789ab"                                                                                 \
    "cdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OUTER "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"
#define POD_SLICES "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod12_34.slice/"
#define POD_ANSWER "shop/api container=api namespace=shop pod=api-7d9f-x2x (pod)"
#define KUBELET_KEYS                                                                               \
    "'io.kubernetes.pod.namespace': 'shop', 'io.kubernetes.pod.name': 'api-7d9f-x2x',"             \
    "'io.kubernetes.container.name': 'api'"
#define CONTAINERD_SPEC "run/containerd/io.containerd.runtime.v2.task/k8s.io/" ID "/config.json"
#define DOCKER_RECORD "var/lib/docker/containers/" ID "/config.v2.json"
#define USER "/user.slice/user-1.slice/user@1.service/app.slice/"
#define KUBELET_LINK "var/log/containers/p_shop_api-" ID ".log"

static char *root; /* stands for the host's "/" */

/* Single quotes stand for double ones. */
static void put(const char *name, const char *text, int mode)
{
    g_autofree char *path = g_build_filename(root, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *content = g_strdelimit(g_strdup(text), "'", '"');
    g_mkdir_with_parents(folder, 0755);
    g_assert_true(g_file_set_contents(path, content, -1, NULL));
    g_chmod(path, mode);
}

static void discard(const char *name)
{
    g_autofree char *path = g_build_filename(root, name, NULL);
    g_assert_no_errno(g_unlink(path));
}

static Targets *targets_from(const char *text)
{
    g_autoptr(Config) config = config_new();
    g_autoptr(GError) error = NULL;
    config_read_text(config, "x.conf", text, strlen(text), &error);
    g_assert_no_error(error);
    config->targets.containers = containers_new(root, NULL);
    return targets_new(&config->targets);
}

/* "SERVICE KEY=VALUE... (RULE)", or "excluded (RULE)". */
static void assert_target(Targets *targets, const char *cgroup, const char *executable,
                          const char *expected)
{
    g_autoptr(Target) target = targets_resolve(targets, cgroup, executable, NULL, INT64_MAX);
    g_autoptr(GString) text = g_string_new(target->excluded ? "excluded" : target->service);
    for (size_t i = 0; i < target->label_count && !target->excluded; i++)
        g_string_append_printf(text, " %s=%s", target->labels[i].key, target->labels[i].value);
    g_string_append_printf(text, " (%s)", target->rule);
    g_assert_cmpstr(text->str, ==, expected);
}

static void test_default_names(void)
{
    const char *cases[][3] = {
        {"/system.slice/nginx.service", "/bin/x", "nginx unit=nginx.service (unit)"},
        {"/system.slice/a.b.service/workers", "/bin/x", "a.b unit=a.b.service (unit)"},
        {"/system.slice/system-getty.slice/getty@tty1.service", "/bin/x",
         "getty unit=getty@tty1.service (unit)"},
        {"/system.slice/_cpu.service", "/bin/x", "cpu unit=cpu.service (unit)"},
        {"/user.slice/user@1.service/app.slice/tab.scope", "/bin/vim", "vim (executable)"},
        {"/machine.slice/libpod-conmon-" ID ".scope", "/bin/conmon", "conmon (executable)"},
        {"/.service", "/bin/x", "x (executable)"},
        {"/", "/bin/a\x1b[2J\xff", "a?[2J\ufffd (executable)"},
        {"/", "", "unknown (executable)"},
        {"/system.slice/nginx.service", NULL, "kernel (kernel)"},
    };
    g_autoptr(Targets) targets = targets_new(&(TargetsOptions){0});
    g_assert_false(targets_are_selective(targets));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_target(targets, cases[i][0], cases[i][1], cases[i][2]);
}

static void test_units_that_are_no_labels(void)
{
    const char *cases[][2] = {
        {"/user.slice/session-3.scope", "session-3.scope"},
        {USER "tab.scope", "user@1.service/tab.scope"},
        {"/system.slice/docker-" ID ".scope/pg.service", "docker-" ID ".scope"},
        {"/system.slice/web.service/libpod-payload-" ID, "web.service"},
        {"/docker/" ID "/system.slice/pg.service", NULL},
        {"/system.slice/nginx.service", NULL},
        {"/", NULL},
    };
    g_autoptr(Targets) targets = targets_from("");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Target) target = targets_resolve(targets, cases[i][0], "/x", NULL, 0);
        g_assert_cmpstr(target->unit, ==, cases[i][1]);
    }
}

static void test_nobody_takes_anothers_name(void)
{
    const char *cases[][3] = {
        {USER "pg.service", "/x", "user@1/pg unit=user@1.service/pg.service (unit)"},
        {USER "pg@a.service", "/x", "user@1/pg unit=user@1.service/pg@a.service (unit)"},
        {USER "kernel.service", "/x", "user@1/kernel unit=user@1.service/kernel.service (unit)"},
        {USER "user@2.service/system.slice/pg.service", "/x",
         "user@1/pg unit=user@1.service/pg.service (unit)"},
        {USER ".service", "/x", "x (executable)"},
        {"/system.slice/ci.service/pg.service", "/x", "ci/pg unit=ci.service/pg.service (unit)"},
        {"/machine.slice/m.scope/payload/pg.service", "/x", "m/pg unit=m.scope/pg.service (unit)"},
        {USER "runc-pg.scope", "/x",
         "user@1/pg container=user@1/pg unit=user@1.service (container)"},
        {USER "docker-" ID ".scope", "/x",
         "user@1/0123456789ab container=user@1/0123456789ab unit=user@1.service (container)"},
        {USER "db", "/x", "user unit=user@1.service (unit)"},
        {USER "a.scope", "/home/a/kernel", "executable/kernel (executable)"},
        {USER "a.scope", "/home/a/other", "executable/other (executable)"},
        {"/kernel.service", "/x", "unit/kernel unit=kernel.service (unit)"},
        {"/runc-other.scope", "/x", "container/other container=other (container)"},
    };
    g_autoptr(Targets) targets = targets_from("");
    put(DOCKER_RECORD, "{'Name': '/web'}", 0600);
    put("run/runc/db/state.json", "", 0600);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_target(targets, cases[i][0], cases[i][1], cases[i][2]);
    discard(DOCKER_RECORD);

    g_autoptr(Targets) ruled =
        targets_from("[rule a]\nname = {executable}\n[rule b]\nname = {service}");
    assert_target(ruled, "/", "/kernel", "rule/kernel (rule a)");
    assert_target(ruled, "/", NULL, "kernel (rule b)");
}

static void test_unit_globs_are_for_the_systems_units(void)
{
    g_autoptr(Targets) targets = targets_from(
        "[targets]\nexclude-unit = *backup, user@2, user@*/secret\n"
        "[rule db]\nunit = *pg*\nname = db\n[rule main]\ninstance = main\nname = main");
    assert_target(targets, "/pg.service", "/x", "db unit=pg.service (rule db)");
    assert_target(targets, USER "pg@main.service", "/x",
                  "user@1/pg unit=user@1.service/pg@main.service (unit)");
    assert_target(targets, USER "backup.service", "/x",
                  "user@1/backup unit=user@1.service/backup.service (unit)");
    assert_target(targets, USER "secret.service", "/x", "excluded (exclude-unit)");
    assert_target(targets, "/secret.service", "/x", "secret unit=secret.service (unit)");
    assert_target(targets, "/backup.service/pg.service", "/x", "excluded (exclude-unit)");
    assert_target(targets, "/user@2.service/runc-a.scope", "/x", "excluded (exclude-unit)");

    g_autoptr(Targets) only = targets_from("[targets]\ninclude-unit = pg\ninclude-service = pg");
    assert_target(only, USER "pg.service", "/x", "excluded (not included)");
}

static void test_runtimes(void)
{
    const char *cases[][4] = {
        {"/system.slice/docker-" ID ".scope", DOCKER_RECORD, "{'Name': '/web'}",
         "web container=web (container)"},
        {"/docker/" ID "/system.slice/inner.service", DOCKER_RECORD, "{'Name': '/web'}",
         "web container=web (container)"},
        {"/system.slice/docker-" ID ".scope",
         "var/snap/docker/common/var-lib-docker/containers/" ID "/config.v2.json",
         "{'Name': '/web.1.x7', 'Config': {'Labels': {'com.docker.swarm.service.name': 'web'}}}",
         "web container=web (container)"},
        {"/kubepods/pod1/" ID,
         "run/k0s/containerd/io.containerd.runtime.v2.task/k8s.io/" ID "/config.json",
         "{'annotations': {" KUBELET_KEYS "}}", POD_ANSWER},
        {POD_SLICES "docker-" ID ".scope", DOCKER_RECORD,
         "{'Name': '/k8s_x', 'Config': {'Labels': {" KUBELET_KEYS "}}}", POD_ANSWER},
        {POD_SLICES "cri-containerd-" ID ".scope", CONTAINERD_SPEC,
         "{'annotations': {'io.kubernetes.cri.sandbox-namespace': 'shop',"
         "'io.kubernetes.cri.sandbox-name': 'api-7d9f-x2x',"
         "'io.kubernetes.cri.container-name': 'api'}}",
         POD_ANSWER},
        {"/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID, CONTAINERD_SPEC,
         "{'annotations': {'io.kubernetes.cri.sandbox-namespace': 'a',"
         "'io.kubernetes.cri.sandbox-name': 'b'}}",
         "a/POD container=POD namespace=a pod=b (pod)"},
        {"/system.slice/nerdctl-" ID ".scope", CONTAINERD_SPEC,
         "{'annotations': {'nerdctl/name': 'db'}}", "db container=db (container)"},
        {POD_SLICES "crio-" ID ".scope/container",
         "run/containers/storage/overlay-containers/" ID "/userdata/config.json",
         "{'annotations': {" KUBELET_KEYS "}}", POD_ANSWER},
        {"/kubepods/burstable/pod12-34/" ID, "var/log/containers/api-7d9f-x2x_shop_api-" ID ".log",
         "", POD_ANSWER},
        {"/machine.slice/libpod-" ID ".scope/container",
         "var/lib/containers/storage/overlay-containers/containers.json",
         "[{'id': 'f', 'names': ['no']}, {'id': '" ID "', 'names': ['db']}]",
         "db container=db (container)"},
        {"/system.slice/db.service/libpod-payload-" ID,
         "var/lib/containers/storage/overlay-containers/volatile-containers.json",
         "[{'id': '" ID "', 'names': ['db']}]", "db container=db (container)"},
        {"/box", "run/crun/box/status", "", "box container=box (container)"},
        {"/lxc.payload.old/init.scope", "nothing", "", "old container=old (container)"},
        {"/docker/" ID, DOCKER_RECORD,
         "{'Name': ", "0123456789ab container=0123456789ab (container)"},
        {"/docker/" ID, DOCKER_RECORD, "{'Name': 7, 'Config': []}",
         "0123456789ab container=0123456789ab (container)"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Targets) targets = targets_from("");
        put(cases[i][1], cases[i][2], 0600);
        assert_target(targets, cases[i][0], "/bin/x", cases[i][3]);
        discard(cases[i][1]);
        assert_target(targets, cases[i][0], "/bin/x", cases[i][3]);
    }
}

static void test_name_written_late(void)
{
    g_autoptr(Targets) targets = targets_from("[labels]\nimage = {image}");
    assert_target(targets, "/docker/" ID, "/x", "0123456789ab container=0123456789ab (container)");
    put(DOCKER_RECORD, "{'Name': '/web', 'Config': {'Image': 'nginx:1'}}", 0600);
    assert_target(targets, "/docker/" ID, "/x", "web container=web image=nginx:1 (container)");
    discard(DOCKER_RECORD);
}

static void test_docker_data_root(void)
{
    g_autoptr(Targets) targets = targets_from("");
    put("etc/docker/daemon.json", "{'data-root': '/srv/docker/'}", 0644);
    put("srv/docker/containers/" ID "/config.v2.json", "{'Name': '/web'}", 0600);
    assert_target(targets, "/docker/" ID, "/x", "web container=web (container)");
    discard("etc/docker/daemon.json");
}

static void link_to(const char *name, const char *target)
{
    g_autofree char *path = g_build_filename(root, name, NULL);
    g_assert_no_errno(symlink(target, path));
}

static void move(const char *from, const char *to)
{
    g_autofree char *before = g_build_filename(root, from, NULL),
                    *after = g_build_filename(root, to, NULL);
    g_assert_no_errno(g_rename(before, after));
}

static void test_links_stay_inside_the_hosts_root(void)
{
    g_autoptr(Targets) targets = targets_from("");
    put("etc/docker/daemon.json", "{'data-root': '/var/run/docker'}", 0644);
    put("run/docker/containers/" ID "/config.v2.json", "{'Name': '/web'}", 0600);
    put("mnt/logs/p_shop_api-" OUTER ".log", "", 0600);
    put(KUBELET_LINK, "", 0600);
    move("var/log/containers", "var/log/earlier");
    link_to("var/run", "/run");
    link_to("var/log/containers", "/../../mnt/logs");
    assert_target(targets, "/docker/" ID, "/x", "web container=web (container)");
    assert_target(targets, "/kubepods/" OUTER, "/x",
                  "shop/api container=api namespace=shop pod=p (pod)");
    discard("var/log/containers");
    discard("etc/docker/daemon.json");
}

static void test_a_foreign_folder_is_listed_only_in_part(void)
{
    for (int i = 0; i < 200; i++) {
        g_autofree char *name = g_strdup_printf("crowded/%d", i);
        put(name, "", 0600);
    }
    g_auto(Fd) fd = open_root(root);
    g_auto(GStrv) some = folder_list_in_root(fd, "crowded", "*");
    g_auto(GStrv) one = folder_list_in_root(fd, "crowded", "199");
    g_assert_cmpuint(g_strv_length(some), ==, 64);
    g_assert_cmpstr(one[0], ==, "199");
}

static void test_the_innermost_container_gives_the_name(void)
{
    const char *node = "/system.slice/docker-" OUTER ".scope";
    const char *pod = "/system.slice/docker-" OUTER ".scope/kubelet.slice" POD_SLICES
                      "cri-containerd-" ID ".scope";
    g_autoptr(Targets) targets = targets_from("");
    assert_target(targets, pod, "/x", "0123456789ab container=0123456789ab (container)");
    put("var/lib/docker/containers/" OUTER "/config.v2.json", "{'Name': '/node'}", 0600);
    assert_target(targets, pod, "/x", "node container=node (container)");
    put(CONTAINERD_SPEC, "{'annotations': {" KUBELET_KEYS "}}", 0600);
    assert_target(targets, pod, "/x", POD_ANSWER);
    assert_target(targets, node, "/x", "node container=node (container)");
    assert_target(targets, "/kubepods/" ID "/docker/" OUTER, "/x",
                  "shop/node container=node namespace=shop pod=api-7d9f-x2x (pod)");

    g_autoptr(Targets) without = targets_from("[targets]\nexclude-container = node");
    g_autoptr(Targets) only = targets_from("[targets]\ninclude-service = node");
    assert_target(without, pod, "/x", "excluded (exclude-container)");
    assert_target(only, pod, "/x", POD_ANSWER);
    assert_target(without, "/runc-a.scope/runc-node.scope/runc-b.scope", "/x",
                  "excluded (exclude-container)");
    discard(CONTAINERD_SPEC);
    discard("var/lib/docker/containers/" OUTER "/config.v2.json");
}

static void test_rootless_containers(void)
{
    const char *cases[][3] = {
        {"libpod-" ID ".scope/container",
         "home/a/.local/share/containers/storage/overlay-containers/containers.json",
         "[{'id': '" ID "', 'names': ['web']}]"},
        {"libpod-" ID ".scope",
         "home/a/.local/share/containers/storage/vfs-containers/volatile-containers.json",
         "[{'id': '" ID "', 'names': ['web']}]"},
        {"docker-" ID ".scope", "home/a/.local/share/docker/containers/" ID "/config.v2.json",
         "{'Name': '/web'}"},
    };
    put("etc/passwd", "root:x:0:0::/root:/bin/sh\na:x:1:1::/home/a:/bin/sh\n", 0644);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *cgroup = g_strconcat(USER, cases[i][0], NULL);
        g_autofree char *path = g_build_filename(root, cases[i][1], NULL);
        g_autoptr(Targets) of_root = targets_from(""), of_user = targets_from("");
        put(cases[i][1], cases[i][2], 0600);
        assert_target(
            of_root, cgroup, "/x",
            "user@1/0123456789ab container=user@1/0123456789ab unit=user@1.service (container)");
        g_assert_no_errno(chown(path, 1, 1));
        assert_target(of_user, cgroup, "/x",
                      "user@1/web container=user@1/web unit=user@1.service (container)");
        assert_target(of_user, "/docker/" ID, "/x",
                      "0123456789ab container=0123456789ab (container)");
        discard(cases[i][1]);
    }
}

static void test_rules(void)
{
    g_autoptr(Targets) targets =
        targets_from("[labels]\nteam = none\n"
                     "[rule alloy]\nname = ebpf/{namespace}/{container}\n"
                     "[rule db]\nunit = pg@*\nexecutable = postgres\nname = db-{instance}\n"
                     "label.team = data\n"
                     "[rule rest]\ncgroup = /s\nname = {service}.{executable}\nlabel.team = ops\n");
    put(KUBELET_LINK, "", 0600);
    assert_target(targets, "/kubepods/" ID, "/x",
                  "ebpf/shop/api container=api namespace=shop pod=p team=none (rule alloy)");
    assert_target(targets, "/s/pg@15.service", "/bin/postgres",
                  "db-15 team=data unit=pg@15.service (rule db)");
    assert_target(targets, "/s/pg@15.service", "/bin/gzip",
                  "pg.gzip team=ops unit=pg@15.service (rule rest)");
    assert_target(targets, "/sx", "/bin/gzip", "gzip team=none (executable)");
    discard(KUBELET_LINK);
}

static void test_label_from_file(void)
{
    g_autofree char *text = g_strdup_printf("[labels]\nversion = v{file:%s/VERSION}", root);
    g_autoptr(Targets) targets = targets_from(text);
    assert_target(targets, "/", "/x", "x (executable)");
    put("VERSION", "\ufeff 1.2 \r\nmore\n", 0644);
    assert_target(targets, "/", "/x", "x version=v1.2 (executable)");
    put("VERSION", "1.3", 0644);
    assert_target(targets, "/", "/x", "x version=v1.3 (executable)");
    put("VERSION", "private", 0640);
    assert_target(targets, "/", "/x", "x (executable)");

    g_autofree char *link = g_build_filename(root, "VERSION", NULL);
    g_autofree char *folder = g_build_filename(root, "elsewhere", NULL);
    put("elsewhere/file", "2", 0644);
    discard("VERSION");
    g_assert_no_errno(symlink("elsewhere/file", link));
    g_chmod(folder, 0755);
    assert_target(targets, "/", "/x", "x version=v2 (executable)");
    g_chmod(folder, 0750);
    assert_target(targets, "/", "/x", "x (executable)");
}

static void test_selection(void)
{
    g_autoptr(Targets) targets =
        targets_from("[targets]\ninclude-cgroup = system.slice/\n"
                     "include-executable = /opt/*\n"
                     "exclude-unit = backup, a\\x2d*\n"
                     "exclude-cgroup = /sys/fs/cgroup/system.slice/vault*\n"
                     "exclude-executable = gpg*\n");
    g_assert_true(targets_select_by_executable(targets));
    assert_target(targets, "/system.slice/a.service", "/x", "a unit=a.service (unit)");
    assert_target(targets, "/user.slice", "/opt/a/b", "b (executable)");
    assert_target(targets, "/user.slice", "/bin/b", "excluded (not included)");
    assert_target(targets, "/system.slice/vault.service", "/x", "excluded (exclude-cgroup)");
    assert_target(targets, "/system.slice/backup.service", "/opt/b", "excluded (exclude-unit)");
    assert_target(targets, "/system.slice/a\\x2db.service", "/x", "excluded (exclude-unit)");
    assert_target(targets, "/system.slice/a.service", "/bin/gpgv", "excluded (exclude-executable)");
}

static void test_off_cpu_services(void)
{
    g_autoptr(Targets) targets =
        targets_from("[targets]\noff-cpu-services = db-*\n[rule r]\nunit = pg\nname = db-main");
    g_autoptr(Target) chosen = targets_resolve(targets, "/pg.service", "/x", NULL, 0);
    g_autoptr(Target) other = targets_resolve(targets, "/web.service", "/x", NULL, 0);
    g_assert_true(targets_are_selective(targets));
    g_assert_false(chosen->bars[KIND_OFF_CPU]);
    g_assert_true(other->bars[KIND_OFF_CPU] && !other->excluded);
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *info,
                        G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *walk)
{
    return g_remove(path);
}

static void test_start_names(void)
{
    put("etc/alternatives/README", "", 0644);
    g_autofree char *editor = g_build_filename(root, "etc/alternatives/editor", NULL);
    g_assert_no_errno(symlink("/usr/bin/vim.basic", editor));
    g_autofree char *compiler = g_build_filename(root, "etc/alternatives/c++", NULL);
    g_assert_no_errno(symlink("/usr/bin/g++", compiler));
    const char *cases[][3] = {
        {"/usr/bin/redis-check-rdb", "redis-server", "redis-server"},
        {"/usr/bin/xz", "unxz", "unxz"},
        {"/usr/bin/coreutils", "ls", "ls"},
        {"/lib/ld-linux-x86-64.so.2", "billing", "billing"},
        {"/bin/busybox", "kernel", "executable/kernel"},
        {"/bin/busybox", "editor", "editor"},
        {"/bin/busybox", "", "busybox"},
        {"/usr/bin/vim.basic", "editor", "vim.basic"},
        {"/usr/bin/dash", "sh", "dash"},
        {"/usr/bin/x86_64-linux-gnu-gcc-12", "gcc", "x86_64-linux-gnu-gcc-12"},
        {"/usr/bin/python3.11", "gunicorn", "python3.11"},
        {"/lib/systemd/systemd", "init", "systemd"},
        {"/usr/bin/x86_64-linux-gnu-g++-12", "c++", "x86_64-linux-gnu-g++-12"},
        {"/a/billing", "run", "billing"},
        {"/opt/app-1.2.3", "current", "app-1.2.3"},
        {"/lib/ld-linux-x86-64.so.2", "linux", "linux"},
        {"/lib/musl/libc.so", "app", "app"},
        {"/opt/node-agent", "collector", "collector"},
        {"/usr/bin/luajit-2.1.0", "script", "luajit-2.1.0"},
    };
    g_autoptr(Targets) targets = targets_from("");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Target) target = targets_resolve(targets, "/", cases[i][0], cases[i][1], 0);
        g_assert_cmpstr(target->service, ==, cases[i][2]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/targets/default-names", test_default_names);
    g_test_add_func("/targets/units-that-are-no-labels", test_units_that_are_no_labels);
    g_test_add_func("/targets/start-names", test_start_names);
    g_test_add_func("/targets/nobody-takes-anothers-name", test_nobody_takes_anothers_name);
    g_test_add_func("/targets/unit-globs", test_unit_globs_are_for_the_systems_units);
    g_test_add_func("/targets/runtimes", test_runtimes);
    g_test_add_func("/targets/name-written-late", test_name_written_late);
    g_test_add_func("/targets/docker-data-root", test_docker_data_root);
    g_test_add_func("/targets/links-stay-inside", test_links_stay_inside_the_hosts_root);
    g_test_add_func("/targets/crowded-folder", test_a_foreign_folder_is_listed_only_in_part);
    g_test_add_func("/targets/innermost", test_the_innermost_container_gives_the_name);
    g_test_add_func("/targets/rootless", test_rootless_containers);
    g_test_add_func("/targets/rules", test_rules);
    g_test_add_func("/targets/label-from-file", test_label_from_file);
    g_test_add_func("/targets/selection", test_selection);
    g_test_add_func("/targets/off-cpu-services", test_off_cpu_services);
    root = g_dir_make_tmp("smolder-test-XXXXXX", NULL);
    int status = g_test_run();
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return status;
}
