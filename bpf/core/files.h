/* From an address of the current process to a file, an offset and an unwind table. The daemon is
 * told of each file, and never of a mapping. */
#pragma once

#include "bpf/core/origins.h"
#include "bpf/core/tasks.h"
#include "bpf/moved_code.h"

#define REPORT_AGAIN_NS 5000000

enum file_news {
    FILE_IS_KNOWN,
    FILE_IS_NEW,
    FILE_IS_WANTED, /* the daemon needs a way to open it again */
};

INLINE bool add_file(const struct file_key *key)
{
    __u64 number = next_number(&files_seen);
    __u32 id = FILE_FIRST + (number - 1) % (FILE_ID_MASK - FILE_FIRST);
    struct file_entry entry = {.id = id, .report_after_ns = bpf_ktime_get_ns() + REPORT_AGAIN_NS};
    return number && !bpf_map_update_elem(&files, key, &entry, BPF_NOEXIST);
}

INLINE void find_loop(struct mapping *mapping, const struct file_entry *entry)
{
    if (mapping_holds(mapping, entry->loop + mapping->bias))
        mapping->runtime = entry->runtime;
}

/* Fills in the rest of the mapping that was found, and returns an enum file_news. */
GLOBAL(look_up_file)
{
    struct mapping *found = &s->region.found;
    bool has_key = s->region.file && read_file_key(&s->region);
    if (!s->region.file || (has_key && is_kernel_own_file(&s->region))) {
        bool is_vdso = found->start == s->vdso;
        found->file = is_vdso ? FILE_VDSO : FILE_NONE;
        found->table = is_vdso ? vdso_table : TABLE_JIT;
        return FILE_IS_KNOWN;
    }

    struct file_key key = s->region.key;
    struct file_entry *entry = has_key ? bpf_map_lookup_elem(&files, &key) : 0;
    bool is_new = false;
    if (has_key && !entry) {
        is_new = add_file(&key);
        entry = bpf_map_lookup_elem(&files, &key);
    }
    if (!entry || entry->report_after_ns != REPORT_NEVER)
        forget_process(s);
    found->table = entry ? entry->table : TABLE_UNUSABLE;
    found->file = !entry ? FILE_UNKNOWN : found->table == TABLE_JIT ? FILE_NONE : entry->id;
    if (!entry)
        return FILE_IS_KNOWN;

    find_loop(found, entry);
    if (entry->report_after_ns == REPORT_NEVER ||
        (!is_new && bpf_ktime_get_ns() < entry->report_after_ns))
        return FILE_IS_KNOWN;
    entry->report_after_ns = bpf_ktime_get_ns() + REPORT_AGAIN_NS;
    s->path.head.id = entry->id;
    return is_new ? FILE_IS_NEW : FILE_IS_WANTED;
}

GLOBAL(report_file)
{
    struct task_struct *task = (void *)s->task;
    read_file_identity(&s->region, &s->path.identity);
    s->path.start = s->region.found.start;
    s->path.end = s->region.found.end;
    s->path.tid = visible_id(task);
    s->path.pid = visible_id(BPF_CORE_READ(task, group_leader));
    s->path.parent_pid = visible_id(BPF_CORE_READ(task, real_parent));
    note_root(s, task);
    return send_file_path(s, (void *)s->region.file, MESSAGE_FILE, s->path.head.id);
}

/* For a report that was not sent. The next walk must try again, since it may be a sleeper's last.
 * The daemon removes the entries that it has heard of, so one that it has not must not stay. */
GLOBAL(take_back_report, __u64, news)
{
    struct file_key key = s->region.key;
    if (news == FILE_IS_WANTED) {
        struct file_entry *entry = bpf_map_lookup_elem(&files, &key);
        if (entry && entry->report_after_ns != REPORT_NEVER)
            entry->report_after_ns = 0;
        return 0;
    }
    bpf_map_delete_elem(&files, &key);
    s->region.found.file = FILE_UNKNOWN;
    s->region.found.table = TABLE_UNUSABLE;
    return 0;
}

/* After find_region(). The calls stand side by side, since levels of calls are scarce. */
INLINE void identify_file(struct scratch *s)
{
    int news = look_up_file(s);
    if (news != FILE_IS_KNOWN && !report_file(s))
        take_back_report(s, news);
}

/* After identify_file() for the candidate. Returns whether the region is its code, or may be. */
GLOBAL(claim_for_origin, __u64, address)
{
    struct mapping *found = &s->region.found;
    const struct origin_search *o = &s->origin;
    struct file_key key = s->region.key;
    struct file_entry *entry = found->file >= FILE_FIRST ? bpf_map_lookup_elem(&files, &key) : 0;
    return_to_own_region(s);
    if (!entry) {
        note_unmoved(s);
        return false;
    }

    __u32 table = *(volatile __u32 *)&entry->table;
    found->origin = entry->id;
    found->is_from_code = o->is_from_code;
    found->bias = o->image;
    if (table == TABLE_NOT_LOADED && !entry->code[0].size)
        return true;
    place_in_origin(found, entry->code, address);
    if (found->file != FILE_NONE) {
        found->table = table;
        find_loop(found, entry);
        return true;
    }
    found->bias = o->own.bias;
    if (found->start == o->own.start && found->end == o->own.end)
        note_unmoved(s);
    return false;
}

INLINE bool find_origin(struct scratch *s)
{
    int step = ORIGIN_GOES_ON;
    for (int i = 0; i < MAX_ORIGIN_STEPS && step == ORIGIN_GOES_ON; i++) {
        find_region(s, s->origin.next);
        step = step_to_origin(s);
    }
    return end_origin_search(s, step);
}

/* After find_region() for the address. */
INLINE void identify_region(struct scratch *s, __u64 address)
{
    if (begin_origin_search(s) && find_origin(s)) {
        identify_file(s);
        if (claim_for_origin(s, address))
            return;
    }
    identify_file(s);
}

INLINE void note_runtime(struct scratch *s, const struct mapping *mapping)
{
    if (!mapping->runtime)
        return;
    s->sightings[BELOW(RUNTIME_COUNT, mapping->runtime)] =
        (struct sighting){mapping->file, mapping->bias, 0};
    s->runtimes_met |= 1 << mapping->runtime;
}

/* Sets s->code to the code around the address, if there is any. */
GLOBAL(find_code, __u64, address)
{
    if (!recall_mapping(s, address)) {
        if (!find_region(s, address))
            return false;
        begin_mapping(s);
        identify_region(s, address);
        keep_mapping(s);
    }
    s->code = recent_mapping(s)->mapping;
    note_runtime(s, &s->code);
    return true;
}
