#include "symbolizer/debuginfod.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbolizer/authorities.h"

#define SUFFIX ".debug"
#define MAX_QUEUED 256
#define MAX_REMEMBERED 4096
#define RETRY_US G_TIME_SPAN_HOUR
#define PENDING INT64_MAX
/* A server may have to unpack a package before it can answer. */
#define STALL_SECONDS 90L

struct Debuginfod {
    char **urls;
    char *folder;
    size_t max_bytes;
    GThreadPool *downloader;
    int stopping; /* atomic */
    GMutex lock;
    GHashTable *attempts; /* by build ID: when it may be tried again, or PENDING */
};

typedef struct {
    Debuginfod *owner;
    int fd;
    size_t bytes;
    size_t room; /* what the folder has been cleared for */
} Download;

typedef struct {
    char *path;
    struct stat status;
} CachedFile;

static char *path_of(const Debuginfod *debuginfod, const char *build_id)
{
    return g_strconcat(debuginfod->folder, "/", build_id, SUFFIX, NULL);
}

static void cached_file_free(void *data)
{
    g_free(((CachedFile *)data)->path);
    g_free(data);
}

static int newest_first(const void *a, const void *b)
{
    const struct timespec *left = &((const CachedFile *)a)->status.st_mtim;
    const struct timespec *right = &((const CachedFile *)b)->status.st_mtim;
    if (left->tv_sec != right->tv_sec)
        return left->tv_sec < right->tv_sec ? 1 : -1;
    return right->tv_nsec - left->tv_nsec;
}

static GSList *list_cache(const char *folder)
{
    GSList *files = NULL;
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        CachedFile *file = g_new(CachedFile, 1);
        file->path = g_build_filename(folder, name, NULL);
        if (g_str_equal(name + strspn(name, "0123456789abcdef"), SUFFIX) &&
            stat(file->path, &file->status) == 0)
            files = g_slist_prepend(files, file);
        else
            cached_file_free(file);
    }
    return g_slist_sort(files, newest_first);
}

/* Removes the files used longest ago until `needed` bytes are free. Returns how many are. */
static size_t make_room(const Debuginfod *debuginfod, size_t needed)
{
    GSList *files = list_cache(debuginfod->folder);
    size_t room = debuginfod->max_bytes;
    for (GSList *item = files; item; item = item->next) {
        const CachedFile *file = item->data;
        if ((size_t)file->status.st_size <= room - needed)
            room -= file->status.st_size;
        else
            unlink(file->path);
    }
    g_slist_free_full(files, cached_file_free);
    return room;
}

static size_t on_data(char *data, G_GNUC_UNUSED size_t one, size_t size, void *context)
{
    Download *download = context;
    download->bytes += size;
    if (download->bytes > download->owner->max_bytes)
        return 0;
    if (download->bytes > download->room)
        download->room = make_room(download->owner, download->bytes);
    return write(download->fd, data, size) == (ssize_t)size ? size : 0;
}

static int on_progress(void *context, G_GNUC_UNUSED curl_off_t a, G_GNUC_UNUSED curl_off_t b,
                       G_GNUC_UNUSED curl_off_t c, G_GNUC_UNUSED curl_off_t d)
{
    return g_atomic_int_get(&((Debuginfod *)context)->stopping);
}

static CURLcode transfer(const char *url, Download *download)
{
    CURL *curl = curl_easy_init();
    if (!curl)
        return CURLE_FAILED_INIT;
    trust_host_authorities(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "smolder/" SMOLDER_VERSION);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 5L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1024L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)download->owner->max_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, download);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, download->owner);
    CURLcode result = curl_easy_perform(curl);
    curl_easy_cleanup(curl);
    return result;
}

/* The file has no name until it is whole, so an interruption leaves nothing behind. */
static bool fetch_from(Debuginfod *debuginfod, const char *server, const char *build_id)
{
    Download download = {.owner = debuginfod};
    if (g_mkdir_with_parents(debuginfod->folder, 0700) < 0 ||
        (download.fd = open(debuginfod->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)) < 0) {
        g_warning("cannot keep debug files in %s: %s", debuginfod->folder, g_strerror(errno));
        return false;
    }

    g_autofree char *url = g_build_path("/", server, "buildid", build_id, "debuginfo", NULL);
    CURLcode result = transfer(url, &download);
    /* The URL is not logged: it may hold a password. */
    if (result != CURLE_OK)
        g_info("debuginfod has not sent %s: %s", build_id, curl_easy_strerror(result));

    g_autofree char *unnamed = g_strdup_printf("/proc/self/fd/%d", download.fd);
    g_autofree char *path = path_of(debuginfod, build_id);
    bool kept = result == CURLE_OK && fdatasync(download.fd) == 0 &&
                linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    close(download.fd);
    return kept;
}

static void note_attempt(Debuginfod *debuginfod, const char *build_id, int64_t next)
{
    if (g_hash_table_size(debuginfod->attempts) >= MAX_REMEMBERED)
        g_hash_table_remove_all(debuginfod->attempts);
    g_hash_table_insert(debuginfod->attempts, g_strdup(build_id), g_memdup2(&next, sizeof next));
}

static void fetch(void *data, void *context)
{
    g_autofree char *build_id = data;
    Debuginfod *debuginfod = context;
    for (char **url = debuginfod->urls; *url && !g_atomic_int_get(&debuginfod->stopping); url++)
        if (**url && fetch_from(debuginfod, *url, build_id))
            break;

    /* After a success too: files that push each other out must not be fetched for ever. */
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&debuginfod->lock);
    note_attempt(debuginfod, build_id, g_get_monotonic_time() + RETRY_US);
}

Debuginfod *debuginfod_new(const char *urls, const char *folder, size_t max_bytes)
{
    if (!urls || !*urls || !folder)
        return NULL;
    Debuginfod *debuginfod = g_new(Debuginfod, 1);
    *debuginfod = (Debuginfod){
        .urls = g_strsplit_set(urls, " \t", -1),
        .folder = g_strdup(folder),
        .max_bytes = max_bytes,
        .downloader = g_thread_pool_new(fetch, debuginfod, 1, false, NULL),
        .attempts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    g_mutex_init(&debuginfod->lock);
    return debuginfod;
}

void debuginfod_free(Debuginfod *debuginfod)
{
    if (!debuginfod)
        return;
    g_atomic_int_set(&debuginfod->stopping, true);
    g_thread_pool_free(debuginfod->downloader, false, true);
    g_mutex_clear(&debuginfod->lock);
    g_hash_table_unref(debuginfod->attempts);
    g_strfreev(debuginfod->urls);
    g_free(debuginfod->folder);
    g_free(debuginfod);
}

static bool is_build_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return text[length] == '\0' && length > 2 && length <= 128;
}

/* Returns the errno for a file that is not there. */
static int request(Debuginfod *debuginfod, const char *build_id)
{
    const int64_t *next = g_hash_table_lookup(debuginfod->attempts, build_id);
    if (next && *next > g_get_monotonic_time())
        return *next == PENDING ? EINPROGRESS : ENOENT;
    if (g_thread_pool_unprocessed(debuginfod->downloader) < MAX_QUEUED) {
        note_attempt(debuginfod, build_id, PENDING);
        g_thread_pool_push(debuginfod->downloader, g_strdup(build_id), NULL);
    }
    return EINPROGRESS;
}

char *debuginfod_find(Debuginfod *debuginfod, const char *build_id)
{
    errno = ENOENT;
    if (!is_build_id(build_id))
        return NULL;

    g_autofree char *path = path_of(debuginfod, build_id);
    g_mutex_lock(&debuginfod->lock);
    /* The time of last change stands for the time of last use. */
    int code = utimensat(AT_FDCWD, path, NULL, 0) == 0 ? 0 : request(debuginfod, build_id);
    g_mutex_unlock(&debuginfod->lock);
    errno = code;
    return code == 0 ? g_steal_pointer(&path) : NULL;
}
