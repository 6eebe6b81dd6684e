#include <Zydis/Zydis.h>

#include "symbolizer/unwind/code/instruction.h"

enum {
    BX = 3,
    BP = 6,
    SP = 7,
    R12 = 12,
};

typedef struct {
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} Decoded;

static uint8_t number_of(ZydisRegister reg)
{
    static const uint8_t FROM_AX[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    return reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15
               ? FROM_AX[reg - ZYDIS_REGISTER_RAX]
               : NO_REGISTER;
}

/* Only a whole register counts. */
static uint8_t register_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value)
                                                        : NO_REGISTER;
}

static bool is_plain_address(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operand->mem.index == ZYDIS_REGISTER_NONE && operand->mem.segment != ZYDIS_REGISTER_FS &&
           operand->mem.segment != ZYDIS_REGISTER_GS;
}

static uint32_t find_written(const Decoded *decoded)
{
    uint32_t written = 0;
    for (int i = 0; i < decoded->head.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            written |= register_bit(number_of(
                ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value)));
    }
    return written;
}

static Operation with_operands(Instruction *instruction, Operation operation, uint8_t reg,
                               uint8_t base, int64_t value)
{
    if (reg == NO_REGISTER || base == NO_REGISTER || value != (int32_t)value)
        return OP_OTHER;
    instruction->registers[0] = reg;
    instruction->base = base;
    instruction->value = value;
    return operation;
}

static Operation with_address(Instruction *instruction, Operation operation,
                              const ZydisDecodedOperand *reg, const ZydisDecodedOperand *address)
{
    return is_plain_address(address)
               ? with_operands(instruction, operation, register_of(reg),
                               number_of(address->mem.base), address->mem.disp.value)
               : OP_OTHER;
}

static Operation classify_write(const Decoded *decoded, Instruction *instruction)
{
    const ZydisDecodedOperand *first = &decoded->operands[0], *second = first + 1;
    if (decoded->head.mnemonic == ZYDIS_MNEMONIC_MOV && register_of(second) != NO_REGISTER)
        return with_address(instruction, OP_STORE, second, first);
    if (!(first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) || !is_plain_address(first))
        return OP_OTHER;
    instruction->base = number_of(first->mem.base);
    instruction->value = first->mem.disp.value;
    return OP_MODIFY;
}

static Operation classify_data(const Decoded *decoded, Instruction *instruction)
{
    const ZydisDecodedOperand *first = &decoded->operands[0], *second = first + 1;
    uint8_t to = register_of(first);
    bool is_immediate =
        decoded->head.operand_count > 1 && second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (decoded->head.operand_count && first->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return classify_write(decoded, instruction);
    switch (decoded->head.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        return second->type == ZYDIS_OPERAND_TYPE_MEMORY
                   ? with_address(instruction, OP_LOAD, first, second)
                   : with_operands(instruction, OP_COPY, to, register_of(second), 0);
    case ZYDIS_MNEMONIC_LEA:
        return with_address(instruction, OP_COPY, first, second);
    case ZYDIS_MNEMONIC_ADD:
        return is_immediate ? with_operands(instruction, OP_COPY, to, to, second->imm.value.s)
                            : with_operands(instruction, OP_ADD, to, register_of(second), 0);
    case ZYDIS_MNEMONIC_SUB:
        return is_immediate ? with_operands(instruction, OP_COPY, to, to, -second->imm.value.s)
                            : with_operands(instruction, OP_SUBTRACT, to, register_of(second), 0);
    case ZYDIS_MNEMONIC_AND:
        return is_immediate && second->imm.value.s < 0
                   ? with_operands(instruction, OP_ALIGN, to, to, 0)
                   : OP_OTHER;
    case ZYDIS_MNEMONIC_XOR:
        return instruction->written == register_bit(BP) &&
                       second->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                       second->reg.value == first->reg.value
                   ? OP_CLEAR_FP
                   : OP_OTHER;
    default:
        return OP_OTHER;
    }
}

static void use_stack(Instruction *instruction, const ZydisDecodedOperand *operand, int16_t step)
{
    uint8_t reg = instruction->registers[0] = register_of(operand);
    instruction->base = SP;
    instruction->step = step;
    instruction->value = step < 0 ? step : 0;
    instruction->opens_function =
        step < 0 && (reg == BX || reg == BP || (reg >= R12 && reg != NO_REGISTER));
}

static Operation classify(const Decoded *decoded, Instruction *instruction)
{
    const ZydisDecodedOperand *first = &decoded->operands[0];
    bool direct = first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && first->imm.is_relative;
    bool global = is_plain_address(first) && first->mem.base == ZYDIS_REGISTER_RIP;
    instruction->value = direct ? first->imm.value.s : 0;

    switch (decoded->head.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_INT3:
        return OP_PADDING;
    case ZYDIS_MNEMONIC_ENDBR64:
        instruction->opens_function = true;
        return OP_OTHER;
    case ZYDIS_MNEMONIC_SYSCALL:
        return OP_SYSTEM_CALL;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        use_stack(instruction, first, -8);
        return global ? OP_PUSH_GLOBAL : OP_STORE;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        use_stack(instruction, first, 8);
        return OP_LOAD;
    case ZYDIS_MNEMONIC_LEAVE:
        return OP_LEAVE;
    case ZYDIS_MNEMONIC_CALL:
        instruction->written = 0;
        return direct ? OP_CALL : OP_CALL_INDIRECT;
    case ZYDIS_MNEMONIC_JMP:
        instruction->base = register_of(first);
        return direct ? OP_JUMP : global ? OP_JUMP_GLOBAL : OP_JUMP_INDIRECT;
    case ZYDIS_MNEMONIC_RET:
        instruction->written = 0;
        return OP_RETURN;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD2:
        return OP_TRAP;
    default:
        return direct ? OP_BRANCH : classify_data(decoded, instruction);
    }
}

/* In the first map after 0x0f, what moves or converts a vector to a general register has one of a
 * few opcodes. So has, in the two after it, what extracts one or handles bits. */
static bool writes_only_vectors(const ZydisDecodedInstruction *head)
{
    uint8_t opcode = head->opcode;
    if (head->opcode_map == ZYDIS_OPCODE_MAP_0F38)
        return opcode < 0xf0;
    if (head->opcode_map == ZYDIS_OPCODE_MAP_0F3A)
        return (opcode < 0x14 || opcode > 0x17) && (opcode < 0x60 || opcode > 0x63) &&
               opcode < 0xf0;
    return head->opcode_map == ZYDIS_OPCODE_MAP_0F &&
           ((opcode >= 0x10 && opcode <= 0x17) || opcode == 0x28 || opcode == 0x29 ||
            (opcode >= 0x51 && opcode <= 0x76) || opcode == 0x7f ||
            (opcode >= 0xd0 && opcode < 0xff && opcode != 0xd7));
}

Instruction x86_decode(Bytes code)
{
    ZydisDecoder decoder;
    Decoded decoded;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderContext context;
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(&decoder, &context, code.at, code.left, &decoded.head)))
        return INSTRUCTION(OP_INVALID, 1);
    /* Operands take most of the time, and most assembly is vector code. */
    if (writes_only_vectors(&decoded.head))
        return INSTRUCTION(OP_OTHER, decoded.head.length);
    if (ZYAN_FAILED(ZydisDecoderDecodeOperands(&decoder, &context, &decoded.head, decoded.operands,
                                               decoded.head.operand_count)))
        return INSTRUCTION(OP_INVALID, 1);

    Instruction instruction = INSTRUCTION(OP_OTHER, decoded.head.length);
    instruction.written = find_written(&decoded);
    instruction.operation = classify(&decoded, &instruction);
    return instruction;
}
