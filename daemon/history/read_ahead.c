#include "history/read_ahead.h"

#define AHEAD 3

typedef struct {
    void *source;
    size_t index, count;
    Profile *window;
    bool is_loaded;
} Job;

struct ReadAhead {
    WindowLoader load;
    GDestroyNotify free_source;
    WindowVisitor visit;
    void *context;
    GThread *helpers[AHEAD];

    GMutex lock;
    GCond changed;
    Job jobs[AHEAD + 1];            /* a ring */
    size_t visited, started, added; /* counts of jobs */
    bool is_over;
};

static Job *job_at(ReadAhead *ahead, size_t number)
{
    return &ahead->jobs[number % G_N_ELEMENTS(ahead->jobs)];
}

/* Called with the lock, which it lets go meanwhile. */
static void load_or_wait(ReadAhead *ahead)
{
    if (ahead->started == ahead->added) {
        g_cond_wait(&ahead->changed, &ahead->lock);
        return;
    }
    Job *job = job_at(ahead, ahead->started++);
    bool is_wanted = !ahead->is_over;
    g_mutex_unlock(&ahead->lock);
    job->window = is_wanted ? ahead->load(job->source) : NULL;
    if (ahead->free_source)
        ahead->free_source(job->source);
    g_mutex_lock(&ahead->lock);
    job->is_loaded = true;
    g_cond_broadcast(&ahead->changed);
}

static void *help(void *context)
{
    ReadAhead *ahead = context;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&ahead->lock);
    while (!ahead->is_over)
        load_or_wait(ahead);
    return NULL;
}

ReadAhead *read_ahead_new(WindowLoader load, GDestroyNotify free_source, WindowVisitor visit,
                          void *context)
{
    ReadAhead *ahead = g_new(ReadAhead, 1);
    *ahead =
        (ReadAhead){.load = load, .free_source = free_source, .visit = visit, .context = context};
    g_mutex_init(&ahead->lock);
    g_cond_init(&ahead->changed);
    /* The caller loads too, so it can do without any of them. */
    for (size_t i = 0; i < MIN(AHEAD, g_get_num_processors() - 1); i++)
        ahead->helpers[i] = g_thread_try_new("history", help, ahead, NULL);
    return ahead;
}

static void stop_loading(ReadAhead *ahead)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&ahead->lock);
    ahead->is_over = true;
    g_cond_broadcast(&ahead->changed);
}

static void visit_oldest(ReadAhead *ahead)
{
    Job *job = job_at(ahead, ahead->visited++);
    g_mutex_lock(&ahead->lock);
    while (!job->is_loaded)
        load_or_wait(ahead);
    g_mutex_unlock(&ahead->lock);

    g_autoptr(Profile) window = job->window;
    if (window && !ahead->is_over && !ahead->visit(window, job->index, job->count, ahead->context))
        stop_loading(ahead);
}

bool read_ahead_add(ReadAhead *ahead, void *source, size_t index, size_t count)
{
    g_mutex_lock(&ahead->lock);
    *job_at(ahead, ahead->added++) = (Job){.source = source, .index = index, .count = count};
    g_cond_signal(&ahead->changed);
    g_mutex_unlock(&ahead->lock);
    if (ahead->added - ahead->visited > AHEAD)
        visit_oldest(ahead);
    return !ahead->is_over;
}

void read_ahead_free(ReadAhead *ahead)
{
    if (!ahead)
        return;
    while (ahead->visited < ahead->added)
        visit_oldest(ahead);
    stop_loading(ahead);
    for (size_t i = 0; i < AHEAD; i++)
        if (ahead->helpers[i])
            g_thread_join(ahead->helpers[i]);
    g_cond_clear(&ahead->changed);
    g_mutex_clear(&ahead->lock);
    g_free(ahead);
}
