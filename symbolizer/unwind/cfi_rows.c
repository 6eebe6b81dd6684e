#include "symbolizer/unwind/cfi_rows.h"

#include <dwarf.h>

#include "symbolizer/unwind/cfi_rule.h"

/* Compilers nest DW_CFA_remember_state once; hand-written code a few times. */
#define MAX_REMEMBERED 16

/* Three instructions keep their operand in the low bits of the opcode. */
#define OPERAND_BITS 0x3f
#define LEA_BYTES 4

typedef struct {
    Table *table;
    const Machine *machine;
    const CfiSection *section;
    const Fde *fde;
    uint64_t address;
    CfiRow row, initial;
    CfiRow *remembered;
    size_t remembered_count;
} Run;

/* NULL for a register that the walk does not follow. */
static Place *find_place(const Run *run, CfiRow *row, uint64_t reg)
{
    if (reg == row->return_column)
        return &row->ra;
    if (reg == run->machine->fp)
        return &row->fp;
    if (reg == run->machine->aux)
        return &row->aux;
    return reg == run->machine->sp ? &row->sp : NULL;
}

static void set_place(Run *run, uint64_t reg, Place place)
{
    Place *followed = find_place(run, &run->row, reg);
    if (followed)
        *followed = place;
}

static void restore_place(Run *run, uint64_t reg)
{
    const Place *initial = find_place(run, &run->initial, reg);
    if (initial)
        set_place(run, reg, *initial);
}

static int64_t read_factored(const Run *run, Bytes *code, bool is_signed)
{
    return (int64_t)(bytes_leb(code, is_signed) * (uint64_t)run->fde->cie.data_factor);
}

static Bytes read_block(Bytes *code)
{
    return bytes_take(code, bytes_uleb(code));
}

/* Ends the current row. */
static bool move_to(Run *run, uint64_t address)
{
    if (address < run->address)
        return false;
    table_add(run->table, run->address, cfi_rule(run->machine, &run->row));
    run->address = address;
    return true;
}

static bool advance(Run *run, uint64_t steps)
{
    return move_to(run, run->address + steps * run->fde->cie.code_factor);
}

/* The instructions that say where one register is. The register's number has been read. */
static Place read_place(const Run *run, uint8_t opcode, uint64_t reg, Bytes *code)
{
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        return (Place){PLACE_FROM_CFA,
                       read_factored(run, code, opcode == DW_CFA_offset_extended_sf)};
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        return (Place){bytes_uleb(code) ? PLACE_OTHER : PLACE_IS_CFA, 0};
    case DW_CFA_register: {
        uint64_t other = bytes_uleb(code);
        return (Place){other == reg ? PLACE_SAME : PLACE_REGISTER, (int64_t)other};
    }
    case DW_CFA_expression:
        return cfi_expression_place(run->machine, read_block(code));
    case DW_CFA_val_expression:
        read_block(code);
        return (Place){PLACE_OTHER, 0};
    case DW_CFA_undefined:
        return (Place){PLACE_UNDEFINED, 0};
    case DW_CFA_same_value:
        return (Place){PLACE_SAME, 0};
    default:
        *code = BYTES_FAILED;
        return (Place){PLACE_OTHER, 0};
    }
}

/* Where gcc has realigned the stack it ends with "pop %rbp; lea -8(%r10), %rsp; ret", and still
 * tells of registers saved at FP. */
static void end_realigned_frame(Run *run)
{
    CfiRow *row = &run->row;
    row->fp = row->aux = (Place){PLACE_SAME, 0};
    table_add(run->table, run->address - LEA_BYTES, cfi_rule(run->machine, row));
}

static void define_cfa(Run *run, uint8_t opcode, Bytes *code)
{
    CfiRow *row = &run->row;
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
        opcode == DW_CFA_def_cfa_register) {
        uint64_t reg = bytes_uleb(code);
        if (reg == run->machine->sp && row->fp.kind == PLACE_FROM_FP && !row->cfa_expression.at &&
            row->cfa_reg != run->machine->fp && run->address > run->fde->start + LEA_BYTES)
            end_realigned_frame(run);
        row->cfa_reg = reg;
        row->cfa_expression = (Bytes){0};
    }
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        row->cfa_offset = (int64_t)bytes_uleb(code);
    if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
        row->cfa_offset = read_factored(run, code, true);
}

static bool execute(Run *run, Bytes *code)
{
    uint8_t opcode = bytes_u8(code);
    switch (opcode > OPERAND_BITS ? opcode & ~OPERAND_BITS : opcode) {
    case DW_CFA_advance_loc:
        return advance(run, opcode & OPERAND_BITS);
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        return advance(run, bytes_uint(code, 1 << (opcode - DW_CFA_advance_loc1)));
    case DW_CFA_set_loc:
        return move_to(run, cfi_read_address(run->section, code, run->fde->cie.address_encoding));
    case DW_CFA_offset:
        set_place(run, opcode & OPERAND_BITS,
                  (Place){PLACE_FROM_CFA, read_factored(run, code, false)});
        return true;
    case DW_CFA_restore:
        restore_place(run, opcode & OPERAND_BITS);
        return true;
    case DW_CFA_restore_extended:
        restore_place(run, bytes_uleb(code));
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        define_cfa(run, opcode, code);
        return true;
    case DW_CFA_def_cfa_expression:
        run->row.cfa_expression = read_block(code);
        return true;
    case DW_CFA_remember_state:
        if (run->remembered_count == MAX_REMEMBERED)
            return false;
        run->remembered[run->remembered_count++] = run->row;
        return true;
    case DW_CFA_restore_state:
        if (!run->remembered_count)
            return false;
        run->row = run->remembered[--run->remembered_count];
        return true;
    case DW_CFA_GNU_args_size:
        bytes_uleb(code);
        return true;
    case DW_CFA_AARCH64_negate_ra_state: /* the step strips every return address, signed or not */
    case DW_CFA_nop:
        return true;
    default: {
        uint64_t reg = bytes_uleb(code);
        set_place(run, reg, read_place(run, opcode, reg, code));
        return true;
    }
    }
}

static bool execute_all(Run *run, Bytes code)
{
    while (code.left && run->address < run->fde->end)
        if (!execute(run, &code))
            return false;
    return !code.failed;
}

void cfi_add_rows(Table *table, const Machine *machine, const CfiSection *section, const Fde *fde)
{
    CfiRow remembered[MAX_REMEMBERED];
    Run run = {
        .table = table,
        .machine = machine,
        .section = section,
        .fde = fde,
        .address = fde->start,
        .row = {.cfa_reg = UINT64_MAX, .return_column = fde->cie.return_column},
        .remembered = remembered,
    };
    bool understood = execute_all(&run, fde->cie.instructions);
    run.initial = run.row;
    understood = understood && execute_all(&run, fde->instructions);
    if (run.address < fde->end)
        table_add(table, run.address,
                  understood ? cfi_rule(machine, &run.row) : RULE_OF_KIND(UNWIND_UNSUPPORTED));
}
