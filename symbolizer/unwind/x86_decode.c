#include "symbolizer/unwind/x86_decode.h"

#include <Zydis/Zydis.h>

typedef struct {
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} Decoded;

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister reg)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == reg;
}

static bool is_based_on(const ZydisDecodedOperand *operand, ZydisRegister reg)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == reg &&
           operand->mem.index == ZYDIS_REGISTER_NONE;
}

static bool writes(const Decoded *decoded, ZydisRegister reg)
{
    for (int i = 0; i < decoded->head.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) == reg)
            return true;
    }
    return false;
}

/* Whether the instruction is "to = from + *offset". */
static bool copies(const Decoded *decoded, ZydisRegister to, ZydisRegister from, int32_t *offset)
{
    const ZydisDecodedOperand *source = &decoded->operands[1];
    if (!is_register(&decoded->operands[0], to))
        return false;
    if (decoded->head.mnemonic == ZYDIS_MNEMONIC_MOV)
        return is_register(source, from);
    if (decoded->head.mnemonic != ZYDIS_MNEMONIC_LEA || !is_based_on(source, from))
        return false;
    *offset = source->mem.disp.value;
    return true;
}

static Operation classify_sp_write(const Decoded *decoded, int32_t *value)
{
    ZydisMnemonic mnemonic = decoded->head.mnemonic;
    const ZydisDecodedOperand *source = &decoded->operands[1];
    if (copies(decoded, ZYDIS_REGISTER_RSP, ZYDIS_REGISTER_RBP, value))
        return OP_SP_FROM_FP;
    if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
        source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        *value = source->imm.value.s;
    else if (!copies(decoded, ZYDIS_REGISTER_RSP, ZYDIS_REGISTER_RSP, value))
        return OP_LOSE_SP;
    if (mnemonic != ZYDIS_MNEMONIC_SUB)
        *value = -(int64_t)*value;
    return OP_GROW;
}

static Operation classify(const Decoded *decoded, int32_t *value)
{
    const ZydisDecodedOperand *first = &decoded->operands[0];
    bool direct = first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && first->imm.is_relative;
    bool global = is_based_on(first, ZYDIS_REGISTER_RIP);
    *value = direct ? first->imm.value.s : 0;

    switch (decoded->head.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_INT3:
        return OP_PADDING;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        return global ? OP_PUSH_GLOBAL : OP_PUSH;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        return is_register(first, ZYDIS_REGISTER_RSP) ? OP_LOSE_SP : OP_POP;
    case ZYDIS_MNEMONIC_LEAVE:
        return OP_LEAVE;
    case ZYDIS_MNEMONIC_CALL:
        return direct ? OP_CALL : OP_CALL_INDIRECT;
    case ZYDIS_MNEMONIC_JMP:
        return direct ? OP_JUMP : global ? OP_JUMP_GLOBAL : OP_JUMP_INDIRECT;
    case ZYDIS_MNEMONIC_RET:
        return OP_RETURN;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD2:
        return OP_TRAP;
    default:
        break;
    }
    if (direct)
        return OP_BRANCH;
    if (writes(decoded, ZYDIS_REGISTER_RSP))
        return classify_sp_write(decoded, value);
    if (copies(decoded, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP, value))
        return OP_FP_FROM_SP;
    if (decoded->head.mnemonic == ZYDIS_MNEMONIC_XOR && writes(decoded, ZYDIS_REGISTER_RBP) &&
        is_register(&decoded->operands[1], first->reg.value))
        return OP_CLEAR_FP;
    return OP_OTHER;
}

static bool opens_function(const Decoded *decoded)
{
    const ZydisDecodedOperand *first = &decoded->operands[0];
    if (decoded->head.mnemonic != ZYDIS_MNEMONIC_PUSH || first->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return decoded->head.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
    ZydisRegister reg = first->reg.value;
    return reg == ZYDIS_REGISTER_RBX || reg == ZYDIS_REGISTER_RBP ||
           (reg >= ZYDIS_REGISTER_R12 && reg <= ZYDIS_REGISTER_R15);
}

Instruction x86_decode(Bytes code)
{
    ZydisDecoder decoder;
    Decoded decoded;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, code.at, code.left, &decoded.head, decoded.operands)))
        return (Instruction){.operation = OP_INVALID, .length = 1};

    Instruction instruction = {.length = decoded.head.length,
                               .opens_function = opens_function(&decoded)};
    instruction.operation = classify(&decoded, &instruction.value);
    static const ZydisRegister followed[] = {ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RBX};
    for (int i = 0; i < FOLLOWED_COUNT; i++)
        if (instruction.operation == OP_PUSH ? is_register(&decoded.operands[0], followed[i])
                                             : writes(&decoded, followed[i]))
            instruction.registers |= 1 << i;
    return instruction;
}
