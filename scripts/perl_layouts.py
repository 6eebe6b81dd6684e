#!/usr/bin/python3
"""Prints known_layouts.h, from the headers of each version of Perl.

    scripts/perl_layouts.py FOLDER[:FOLDER]... > symbolizer/runtimes/perl/known_layouts.h

A folder is the CORE/ of a threaded Perl. A source tree needs a second one, for its config.h.
"""
from header_probe import Layout, as_of, header_sets, measure, print_layouts

VERSION = {"version": "PERL_REVISION * 100 + PERL_VERSION"}

CHANGES = {
    532: {
        **VERSION,
        "stack_values": "offsetof(PERL_SI, si_stack)",
        "stack_contexts": "offsetof(PERL_SI, si_cxstack)",
        "stack_top": "offsetof(PERL_SI, si_cxix)",
        "stack_previous": "offsetof(PERL_SI, si_prev)",
        "context_bytes": "sizeof(PERL_CONTEXT)",
        "context_statement": "offsetof(PERL_CONTEXT, blk_oldcop)",
        "context_return": "offsetof(PERL_CONTEXT, blk_sub.retop)",
        "context_sub": "offsetof(PERL_CONTEXT, blk_sub.cv)",
        "context_recursion": "offsetof(PERL_CONTEXT, blk_sub.olddepth)",
        "op_function": "offsetof(OP, op_ppaddr)",
        "statement_line": "offsetof(COP, cop_line)",
        "sub_package": "offsetof(XPVCV, xcv_stash)",
        "sub_start": "offsetof(XPVCV, xcv_start_u)",
        "sub_glob": "offsetof(XPVCV, xcv_gv_u)",
        "sub_flags": "offsetof(XPVCV, xcv_flags)",
        "glob_name": "offsetof(XPVGV, xiv_u.xivu_namehek)",
        "glob_package": "offsetof(XPVGV, xnv_u.xgv_stash)",
        "hash_buckets": "offsetof(HV, sv_u.svu_hash)",
        "hash_last": "offsetof(XPVHV, xhv_max)",
        "extras_name": "offsetof(struct xpvhv_aux, xhv_name_u)",
        "extras_name_count": "offsetof(struct xpvhv_aux, xhv_name_count)",
        "is_anonymous": "CVf_ANON",
        "is_named": "CVf_NAMED",
    },
    536: {"hash_extras": "offsetof(struct xpvhv_with_aux, xhv_aux)"},
}

THREADED = {
    "statement_file": "offsetof(COP, cop_file)",
    "state_statement": "offsetof(PerlInterpreter, Icurcop)",
    "state_stack": "offsetof(PerlInterpreter, Icurstackinfo)",
    "state_values": "offsetof(PerlInterpreter, Icurstack)",
}
PLAIN = {"statement_file": "offsetof(COP, cop_filegv)"}

SOURCE = """
#define _GNU_SOURCE
#include <config.h>
%s
#include <EXTERN.h>
#include <perl.h>
"""
NO_THREADS = "".join(f"#undef {name}\n" for name in ("USE_ITHREADS", "USE_THREADS", "MULTIPLICITY",
                                                     "USE_REENTRANT_API"))


def layout(folders: list[str]) -> Layout:
    fields = as_of(measure(SOURCE % "", folders, VERSION)["version"], CHANGES)
    threaded = measure(SOURCE % "", folders, fields | THREADED)
    plain = measure(SOURCE % NO_THREADS, folders, fields | PLAIN)
    assert plain.items() <= threaded.items(), "a build without threads needs a layout of its own"
    return threaded


if __name__ == "__main__":
    print_layouts("perl", map(layout, header_sets(__doc__)))
