/* Written by scripts/python_layouts.py from each version's headers. Do not edit. */
#pragma once

#define AT(field) offsetof(struct python_layout, field)

/* A row for each field and a column for each version, with 0 where it has no such field. */
// clang-format off
static const uint16_t KNOWN_LAYOUTS[][6] = {
    [AT(minor)]                = {    9,   10,   11,   12,   13,   14},
    [AT(runtime_interpreters)] = {   32,   32,   40,   40,   40,   40},
    [AT(interpreter_next)]     = {    0,    0,    0,    0,   64,   64},
    [AT(interpreter_threads)]  = {    8,    8,   16,   72,   72,   72},
    [AT(thread_next)]          = {    8,    8,    8,    8,  168,  192},
    [AT(thread_id)]            = {  176,  176,  152,  136,  192,  216},
    [AT(thread_frame)]         = {   24,   24,   56,   56,  184,  208},
    [AT(frame_previous)]       = {   24,   24,   48,    8,  232,  256},
    [AT(frame_code)]           = {   32,   32,   32,    0,  240,  264},
    [AT(frame_instruction)]    = {  104,   96,   56,   56,  248,  272},
    [AT(code_name)]            = {  112,  112,  128,  128,  296,  336},
    [AT(code_file)]            = {  104,  104,  112,  112,  280,  320},
    [AT(code_first_line)]      = {   40,   40,   72,   68,  312,  352},
    [AT(code_line_table)]      = {  120,  120,  136,  136,  304,  344},
    [AT(object_type)]          = {    8,    8,    8,    8,  360,  408},
    [AT(type_name)]            = {   24,   24,   24,   24,  376,  424},
    [AT(bytes_size)]           = {   16,   16,   16,   16,  520,  600},
    [AT(bytes_data)]           = {   32,   32,   32,   32,  528,  608},
    [AT(string_length)]        = {   16,   16,   16,   16,  552,  632},
    [AT(string_state)]         = {   32,   32,   32,   32,  544,  624},
    [AT(string_ascii_data)]    = {   48,   48,   48,   40,  560,  640},
    [AT(string_wide_data)]     = {   72,   72,   72,   56,    0,    0},
    [AT(cframe_frame)]         = {    0,    0,    8,    0,    0,    0},
    [AT(frame_owner)]          = {    0,    0,   68,   70,  264,  288},
    [AT(code_instructions)]    = {    0,    0,  184,  192,  344,  384},
    [AT(frame_copy)]           = {    0,    0,    0,    0,    0,  304},
    [AT(code_copies)]          = {    0,    0,    0,    0,    0,  392},
};
// clang-format on
