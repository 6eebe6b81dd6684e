#include <glib.h>

#include "symbolizer/names/demangle.h"

static void check(const char *name, bool full, const char *expected)
{
    g_autofree char *result = demangle(name, full);
    g_assert_cmpstr(result, ==, expected);
}

static void test_short_forms(void)
{
    static const char *const CASES[][2] = {
        {"main", "main"},
        {"", ""},
        {"_start", "_start"},
        {"_Z", "_Z"},
        {"parse.constprop.0.isra.0", "parse"},
        {"parse.cold", "parse"},
        {"parse.llvm.8163529814", "parse"},
        {"main.partition", "main.partition"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"_Znwm@plt", "operator new@plt"},
        {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back"},
        {"_ZNSt6vectorIiSaIiEED2Ev", "std::vector::~vector"},
        {"_ZNKSs4sizeEv", "std::string::size"},
        {"_Z3maxIiET_S0_S0_.part.0", "max"},
        {"_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work"},
        {"_ZN1a12_GLOBAL__N_14workEv", "a::(anonymous namespace)::work"},
        {"_ZN1AIiElsEi", "A::operator<<"},
        {"_ZN1AltIiEEbT_", "A::operator<"},
        {"_ZlsIiEvR1AT_", "operator<<"},
        {"_ZN1AIiEptEv", "A::operator->"},
        {"_ZN1AIiEclIlEEvT_", "A::operator()"},
        {"_ZN1AcvSt6vectorIiSaIiEEEv", "A::operator std::vector"},
        {"_ZN4name3getB5cxx11Ev", "name::get"},
        {"_ZN11my_operatorIiE3runEv", "my_operator::run"},
        {"_ZZ4mainENKUliE_clEi", "main::{lambda#1}::operator()"},
        {"_ZZNK1A3runEiENKUlvE0_clEv", "A::run::{lambda#2}::operator()"},
        {"_ZN1AIXgtLi1ELi2EEE1fEv", "A::f"},
        {"_ZN1AIPFviEE1fEv", "A::f"},
        {"_ZThn8_N1A1fEi", "non-virtual thunk to A::f"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"},
        {"_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
         "app::main::{{closure}}"},
        {"_ZN4core3ptr30drop_in_place$LT$app..Item$GT$17h0123456789abcdefE",
         "core::ptr::drop_in_place"},
        {"_RNvCs1234_7mycrate3foo", "mycrate::foo"},
        {"_RINvNtC3std3mem8align_ofdE", "std::mem::align_of"},
        {"_RINvNtC3std3mem8align_ofFEuE", "std::mem::align_of"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        check(CASES[i][0], false, CASES[i][1]);
}

static void test_go_generics(void)
{
    static const char *const CASES[][2] = {
        {"main.Find[go.shape.struct { A [2]int; B map[string][]int }]", "main.Find[...]"},
        {"main.Find[...]", "main.Find[...]"},
        {"example.com/a%2eb.(*List[go.shape.int]).Push", "example.com/a%2eb.(*List[...]).Push"},
        {"main.Each[go.shape.int].func1.2", "main.Each[...].func1.2"},
        {"main.List[int].Map[string]", "main.List[...].Map[...]"},
        {"main.Größé[int]", "main.Größé[...]"},
        {"main.F[struct { A int \"a:\\\"]@.cold.\\\"\" }].func1", "main.F[...].func1"},
        {"main.part[int]", "main.part[...]"},
        {"main.Cut[struct { A [", "main.Cut[...]"},
        {"type:.eq.[2]main.Pair[int]", "type:.eq.[2]main.Pair[...]"},
        {"type:.eq.[2][3]string", "type:.eq.[2][3]string"},
        {"java.util.Arrays::fill(int[], int)", "java.util.Arrays::fill(int[], int)"},
        {"operator[]", "operator[]"},
        {"fill<1.5, int[3]>", "fill<1.5, int[3]>"},
        {"-[Shelf sort]", "-[Shelf sort]"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        check(CASES[i][0], false, CASES[i][1]);
        check(CASES[i][0], true, CASES[i][0]);
    }
}

static void test_full_forms(void)
{
    check("_Z3maxIiET_S0_S0_.part.0", true, "int max<int>(int, int) [clone .part.0]");
    check("_RINvNtC3std3mem8align_ofdE", true, "std::mem::align_of::<f64>");
    check("parse.cold", true, "parse.cold");
}

static void test_long_name(void)
{
    g_autoptr(GString) name = g_string_new("_ZN5Table3getI");
    while (name->len < 10000)
        g_string_append(name, "26ColumnWithARatherLongTitle");
    check(g_string_append(name, "EEvv")->str, false, "Table::get");
}

/* Each argument names the one before it twice, so the whole would take terabytes. */
static void test_exponential_name(void)
{
    g_autoptr(GString) name = g_string_new("_Z1f1AIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        g_string_append_printf(name, "S_IS%c_S%c_E", *digit, *digit);
    check(name->str, true, name->str);
    check(name->str, false, "f");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/demangle/short", test_short_forms);
    g_test_add_func("/demangle/go", test_go_generics);
    g_test_add_func("/demangle/full", test_full_forms);
    g_test_add_func("/demangle/long", test_long_name);
    g_test_add_func("/demangle/exponential", test_exponential_name);
    return g_test_run();
}
