/* A name that is missing from these lists makes a wait show, never hide. */
#include "report/waits/roles.h"

#include <string.h>

const char *const WAIT_KIND_NAMES[WAIT_KIND_COUNT] = {
    [WAIT_OTHER] = "other",     [WAIT_LOCK] = "lock", [WAIT_DISK] = "disk",
    [WAIT_NETWORK] = "network", [WAIT_PIPE] = "pipe", [WAIT_SLEEP] = "sleep",
    [WAIT_CHILD] = "child",     [WAIT_CPU] = "CPU",   [WAIT_IDLE] = "idle",
};

typedef const char *const *NamesByKind[WAIT_KIND_COUNT];

static const NamesByKind KERNEL_FUNCTIONS = {
    [WAIT_LOCK] = ANY_OF("do_futex", "futex_*", "*mutex_lock*", "rwsem_down_*", "locks_lock_*",
                         "fcntl_setlk", "do_semtimedop"),
    [WAIT_DISK] = ANY_OF("io_schedule*", "*sync_file", "*_fsync", "*sys_fdatasync", "ksys_sync",
                         "folio_wait_*", "wait_on_page_*", "jbd2_log_wait_commit",
                         "wait_transaction_locked", "xlog_*", "balance_dirty_pages*",
                         "submit_bio_wait", "nfs_*", "nfs4_*", "request_wait_answer"),
    [WAIT_NETWORK] =
        ANY_OF("sk_wait_data", "sk_stream_wait_*", "tcp_*", "udp_*", "inet_*", "unix_*", "sock_*",
               "__skb_wait_*", "do_epoll_wait", "ep_poll", "do_sys_poll", "do_select"),
    [WAIT_PIPE] = ANY_OF("*pipe_read", "*pipe_write", "fifo_open"),
    [WAIT_SLEEP] = ANY_OF("*_nanosleep", "msleep*", "timerfd_read", "*sys_pause", "sigsuspend",
                          "do_sigtimedwait"),
    [WAIT_CHILD] = ANY_OF("do_wait", "kernel_wait*", "wait_for_vfork_done", "kernel_clone"),
};

/* For a kernel that hides its names. */
static const NamesByKind SYSTEM_CALLS = {
    [WAIT_LOCK] = ANY_OF("pthread_mutex_*", "pthread_rwlock_*", "pthread_cond_*", "*sem_wait*",
                         "lll_lock_wait*", "flock"),
    [WAIT_DISK] = ANY_OF("fsync", "fdatasync", "sync", "msync"),
    [WAIT_NETWORK] = ANY_OF("recv", "recvfrom", "recvmsg", "send", "sendto", "sendmsg", "connect",
                            "accept", "accept4", "poll", "ppoll", "select", "pselect", "epoll_*"),
    [WAIT_SLEEP] = ANY_OF("sleep", "usleep", "*nanosleep"),
    [WAIT_CHILD] = ANY_OF("wait4", "waitpid", "waitid"),
};

static const NamesByKind KNOWN_FUNCTIONS = {
    [WAIT_LOCK] = ANY_OF("LockAcquireExtended", "LWLockAcquire*", "LWLockWaitForVar", "s_lock",
                         "LockBufferForCleanup", "ObjectMonitor::enter", "Thread::Mutex#*",
                         "Thread::*Queue#*", "Thread::ConditionVariable#wait", "Monitor#*"),
    [WAIT_NETWORK] = ANY_OF("jdk.internal.net.http.HttpClientImpl.send", "IO#wait_*"),
    [WAIT_SLEEP] = ANY_OF("pg_sleep", "java.lang.Thread.sleep", "Kernel#sleep", "Kernel.sleep"),
    [WAIT_CHILD] = ANY_OF("pthread_*join*", "Thread.join", "java.lang.Thread.join", "Thread#join",
                          "Popen.wait", "Popen.communicate", "java.lang.ProcessImpl.waitFor",
                          "Process.wait*", "node::SyncProcessRunner::*"),
};

#define POLLS "epoll_*wait*", "poll", "ppoll", "select", "pselect"

static const IdlePlace IDLE_PLACES[] = {
    /* Go */
    {"", "runtime.stopm", NULL, PLACE_WAITS},
    {"", "runtime.stoplockedm", NULL, PLACE_WAITS},
    {"", "runtime.netpoll", NULL, PLACE_WAITS},
    {"", "runtime.sysmon", NULL, PLACE_WAITS},
    {"", "runtime.templateThread", NULL, PLACE_WAITS},
    {"", "os/signal.signal_recv", NULL, PLACE_WAITS},
    /* Python. Before 3.11 a method's name lacks its class. */
    {"/futures/thread.py", "_worker", ANY_OF(""), PLACE_POOL},
    {"/futures/process.py", "_process_worker", ANY_OF("*get"), PLACE_POOL},
    {"/futures/process.py", "*wait_result_broken_or_wakeup", ANY_OF("wait"), PLACE_WAITS},
    {"/multiprocessing/queues.py", "*_feed", ANY_OF("*wait"), PLACE_WAITS},
    {"/multiprocessing/pool.py", "worker", ANY_OF("*get"), PLACE_POOL},
    {"/asyncio/base_events.py", "*_run_once", ANY_OF("*select"), PLACE_EVENT_LOOP},
    {"/socketserver.py", "*serve_forever", ANY_OF("*select"), PLACE_POOL},
    {"/threading.py", "_shutdown", NULL, PLACE_WAITS},
    {"/gunicorn/arbiter.py", "*sleep", NULL, PLACE_WAITS},
    {"/gunicorn/arbiter.py", "*wait_for_signals", NULL, PLACE_WAITS},
    {"/gunicorn/workers/sync.py", "*wait", NULL, PLACE_WAITS},
    {"/gunicorn/workers/sync.py", "*run_for_*", ANY_OF("*wait"), PLACE_POOL},
    {"/gunicorn/workers/gthread.py", "*run", ANY_OF("*select"), PLACE_WAITS},
    {"/gunicorn/workers/gthread.py", "*dispatch_events", ANY_OF("*select"), PLACE_WAITS},
    {"/gevent/hub.py", "*run", ANY_OF(""), PLACE_EVENT_LOOP},
    /* The JVM. Its other native threads need no entry. */
    {"libjvm.so", "*", ANY_OF("accept"), PLACE_WAITS},
    {"[java]", "*ThreadPoolExecutor.getTask", NULL, PLACE_WAITS},
    {"", "java.util.concurrent.ForkJoinPool.awaitWork", NULL, PLACE_WAITS},
    {"", "java.util.concurrent.DelayScheduler.loop", ANY_OF("*.park"), PLACE_POOL},
    {"", "java.util.TimerThread.mainLoop", ANY_OF("java.lang.Object.wait"), PLACE_POOL},
    {"", "java.lang.ref.*ReferenceQueue.remove", NULL, PLACE_WAITS},
    {"", "java.lang.ref.Reference.waitForReferencePendingList", NULL, PLACE_WAITS},
    {"", "java.lang.ref.Reference.tryHandlePending", ANY_OF("*.wait"), PLACE_WAITS},
    {"", "java.lang.VirtualThread.takeVirtualThreadListToUnblock", NULL, PLACE_WAITS},
    {"", "sun.nio.ch.Poller.poll*Loop", NULL, PLACE_EVENT_LOOP},
    {"", "sun.net.www.http.KeepAliveCache.run", ANY_OF("*.sleep"), PLACE_WAITS},
    {"", "sun.net.httpserver.ServerImpl$Dispatcher.run", ANY_OF("*.select"), PLACE_POOL},
    {"", "jdk.internal.net.http.HttpClientImpl$SelectorManager.run", ANY_OF("*.select"),
     PLACE_POOL},
    {"", "org.apache.tomcat.util.net.Acceptor.run", ANY_OF("*.serverSocketAccept"), PLACE_WAITS},
    {"", "org.apache.tomcat.util.net.NioEndpoint$Poller.run", ANY_OF("*.select"), PLACE_WAITS},
    {"", "org.apache.catalina.core.StandardServer.await", NULL, PLACE_WAITS},
    {"", "org.eclipse.jetty.*.idleJobPoll", NULL, PLACE_WAITS},
    {"", "org.eclipse.jetty.*$ReservedThread.run", ANY_OF("*.reservedWait", "*.waitForTask"),
     PLACE_POOL},
    {"", "org.eclipse.jetty.io.ManagedSelector.select", NULL, PLACE_WAITS},
    {"", "org.eclipse.jetty.server.ServerConnector.accept", NULL, PLACE_WAITS},
    {"", "org.eclipse.jetty.server.Server.join", NULL, PLACE_WAITS},
    {"", "io.netty.channel.nio.Nio*.select", NULL, PLACE_EVENT_LOOP},
    {"", "io.netty.channel.epoll.Epoll*.epollWait*", NULL, PLACE_EVENT_LOOP},
    /* Servers. The first callee of each is the one that a build with symbols has. */
    {"postgres", "PostgresMain", ANY_OF("ReadCommand", "SocketBackend", "pq_getbyte"), PLACE_WAITS},
    {"postgres", "ServerLoop", ANY_OF("WaitEventSetWait", POLLS), PLACE_WAITS},
    {"postgres", "PostmasterMain", ANY_OF("WaitEventSetWait", POLLS), PLACE_WAITS},
    {"postgres", "*Main", ANY_OF("WaitLatch*", "WaitEventSetWait"), PLACE_WAITS},
    {"postgres", "StartAutoVacLauncher", ANY_OF("WaitLatch"), PLACE_WAITS},
    {"", "aeProcessEvents", ANY_OF("aeApiPoll", POLLS), PLACE_EVENT_LOOP},
    {"", "aeMain", ANY_OF(POLLS), PLACE_EVENT_LOOP},
    {"", "ngx_epoll_process_events", ANY_OF(POLLS), PLACE_EVENT_LOOP},
    {"", "ngx_process_events_and_timers", ANY_OF(POLLS), PLACE_EVENT_LOOP},
    {"", "ngx_master_process_cycle", ANY_OF("sigsuspend"), PLACE_WAITS},
    {"", "run_poll_loop", ANY_OF("do_poll", POLLS), PLACE_EVENT_LOOP},
    {"", "fcgi_accept_request", NULL, PLACE_WAITS},
    {"", "fpm_event_loop", ANY_OF("fpm_event_*_wait", POLLS), PLACE_WAITS},
    {"php-fpm", "*+0x*", ANY_OF("accept", "epoll_wait"), PLACE_WAITS},
    {"", "wsgi_req_accept", NULL, PLACE_WAITS},
    {"uwsgi", "master_loop", ANY_OF("event_queue_wait"), PLACE_WAITS},
    {"", "ap_queue_pop_something", NULL, PLACE_WAITS},
    {"", "ap_mpm_podx_check", NULL, PLACE_WAITS},
    {"", "ap_wait_or_timeout", NULL, PLACE_WAITS},
    {"mod_mpm_", "*", ANY_OF("apr_pollset_poll", POLLS), PLACE_WAITS},
    /* Libraries */
    {"", "uv__io_poll", ANY_OF(POLLS), PLACE_EVENT_LOOP},
    {"", "uv_run", ANY_OF(POLLS), PLACE_EVENT_LOOP},
    {"", "event_base_loop", ANY_OF("epoll_dispatch", POLLS), PLACE_EVENT_LOOP},
    {"", "ev_run", ANY_OF("epoll_poll", POLLS), PLACE_EVENT_LOOP},
    {"", "g_main_loop_run", ANY_OF("g_poll", POLLS), PLACE_EVENT_LOOP},
    {"", "g_main_context_poll*", NULL, PLACE_EVENT_LOOP},
    {"", "sd_event_wait", NULL, PLACE_EVENT_LOOP},
    {"", "boost::asio::detail::epoll_reactor::run", ANY_OF(POLLS), PLACE_EVENT_LOOP},
    {"", "tokio::*::worker::Context::park*", NULL, PLACE_EVENT_LOOP},
    {"", "g_thread_pool_wait_for_new_*", NULL, PLACE_WAITS},
    {"", "gomp_thread_start", ANY_OF("gomp_*barrier_wait*"), PLACE_POOL},
    {"", "rayon_core::sleep::Sleep::sleep", NULL, PLACE_WAITS},
    {"", "background_thread_sleep", NULL, PLACE_WAITS},
};
G_STATIC_ASSERT(G_N_ELEMENTS(IDLE_PLACES) < UINT8_MAX);

static const char *const KERNEL_LOOPS[] = {
    "worker_thread",     "rescuer_thread",      "kthreadd",        "kthread_worker_fn",
    "smpboot_thread_fn", "rcu_*kthread",        "kcompactd",       "khugepaged",
    "kjournald2",        "irq_thread",          "watchdog",        "kauditd_thread",
    "oom_reaper",        "kswapd_try_to_sleep", "rcu_gp_fqs_loop", NULL};

static const char *const SCHEDULER[] = {"schedule*",           "__schedule",    "io_schedule*",
                                        "finish_task_switch*", "__traceiter_*", "bpf_trace_run*",
                                        "__bpf_trace_*",       "bpf_prog_*",    NULL};

static const char *const NATIVE_TAKERS[] = {"pthread_cond_*wait*",
                                            "cnd_*wait",
                                            "g_cond_wait*",
                                            "std::condition_variable::*wait*",
                                            "std::sync::mp?c::Receiver*::recv*",
                                            NULL};
static const char *const SCRIPT_TAKERS[] = {
    "java.util.concurrent.*Queue.take", "java.util.concurrent.*Queue.poll",
    "java.util.concurrent.*Deque.take*", "Thread::*Queue#pop", NULL};
/* Python and the like have none, so a stack of theirs without script frames has merely lost them.
 */
static const char *const ENGINES_WITH_THREADS[] = {
    "libjvm.so", "libjli.so", "libnode.so*", "node", "libuv.so*", "lib*malloc*", "libgomp*", NULL};

static WaitKind kind_among(const char *name, const NamesByKind names)
{
    for (WaitKind kind = 0; kind < WAIT_KIND_COUNT; kind++)
        if (names[kind] && name_is_among(name, names[kind]))
            return kind;
    return WAIT_OTHER;
}

/* Plus one, or 0. */
static uint8_t find_place(const Frame *frame, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(IDLE_PLACES); i++) {
        const IdlePlace *place = &IDLE_PLACES[i];
        if ((strstr(frame->file, place->where) || strstr(frame->module, place->where)) &&
            name_is_among(name, ANY_OF(place->function)))
            return (uint8_t)(i + 1);
    }
    return 0;
}

const IdlePlace *wait_role_place(const WaitRole *role)
{
    return role->place ? &IDLE_PLACES[role->place - 1] : NULL;
}

static void read_script_frame(const Frame *frame, WaitRole *role)
{
    const char *name = frame->function;
    role->starts_thread = g_str_has_suffix(frame->file, "/threading.py") ||
                          name_is_among(name, ANY_OF("java.lang.Thread.run*", "*$$Lambda*"));
    role->takes_work =
        name_is_among(name, SCRIPT_TAKERS) ||
        (g_str_has_suffix(frame->file, "/queue.py") && g_str_has_suffix(name, "get"));
    /* The application's own function may have any name, and do anything. */
    if (role->provenance.origin != ORIGIN_APPLICATION)
        role->known_kind = kind_among(name, KNOWN_FUNCTIONS);
}

static void read_native_frame(const Frame *frame, WaitRole *role)
{
    const char *name = frame_plain_name(frame);
    role->known_kind = kind_among(name, KNOWN_FUNCTIONS);
    if (role->provenance.origin == ORIGIN_STANDARD)
        role->usual_kind = kind_among(name, SYSTEM_CALLS);
    role->takes_work = name_is_among(name, NATIVE_TAKERS);
    role->has_own_threads = name_is_among(basename(frame->module), ENGINES_WITH_THREADS);
    role->is_go = g_str_has_prefix(name, "runtime.");
    role->inlined = frame->inlined;
}

WaitRole wait_role(const Frame *frame)
{
    WaitRole role = {.provenance = frame_provenance(frame)};
    if (frame->kind == FRAME_KERNEL) {
        role.usual_kind = kind_among(frame->function, KERNEL_FUNCTIONS);
        role.is_scheduler = name_is_among(frame->function, SCHEDULER);
        role.is_kernel_loop = name_is_among(frame->function, KERNEL_LOOPS);
    } else if (g_str_equal(frame->function, MARKER_PREEMPTED)) {
        role = (WaitRole){.provenance.origin = ORIGIN_MARKER, .known_kind = WAIT_CPU};
    } else {
        (role.provenance.is_script ? read_script_frame : read_native_frame)(frame, &role);
        role.place = find_place(frame, frame_plain_name(frame));
    }
    return role;
}
