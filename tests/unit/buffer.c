/* Numbers, names and untrusted text, as they are written. */
#include "base/json.h"
#include "names/demangle.h"
#include "suite.h"

#include <inttypes.h>
#include <json.h>

static struct buffer out;

#define WRITES(expected, function, ...) \
  do { \
    function(buffer_clear(&out), __VA_ARGS__); \
    ck_assert_str_eq(buffer_text(&out), expected); \
  } while (0)

START_TEST(numbers_match_printf)
  {
    uint64_t seed = 1;
    char expected[32];
    for (int i = 0; i < 20000; i++) {
      int64_t number = i == 0 ? INT64_MIN : (int64_t)next_random(&seed) >> i % 64;
      snprintf(expected, sizeof expected, "%" PRId64, number);
      WRITES(expected, append_signed, number);
    }
    /* Small numbers, and each group of four digits, have arithmetic of their own. */
    for (uint64_t small = 0; small <= 10000; small++) {
      const uint64_t numbers[] = {small, small * 10000, small * 100000000 + small,
                                  UINT64_MAX - small};
      for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        snprintf(expected, sizeof expected, "%" PRIu64, numbers[i]);
        WRITES(expected, append_unsigned, numbers[i]);
      }
    }
  }
END_TEST

START_TEST(counts_and_durations_read_well)
  {
    WRITES("999", append_count, 999);
    WRITES("10,000,007", append_count, 10000007);
    WRITES("18,446,744,073,709,551,615", append_count, UINT64_MAX);
    WRITES("40 ns", append_duration, 40);
    WRITES("1.0 us", append_duration, 1000);
    WRITES("999 ms", append_duration, 999999999);
    WRITES("2.3 s", append_duration, 2390000000);
    WRITES("1 byte", append_plural, 1, "byte");
  }
END_TEST

START_TEST(control_bytes_and_bad_utf8_are_made_visible)
  {
    WRITES("\\x1b[2J caf\xc3\xa9", append_safe, "\033[2J caf\xc3\xa9");
    WRITES("\\xc2\\x9b \\xc0\\xaf \\xed\\xa0\\x80 \\xe2\\x82", append_safe,
           "\xc2\x9b \xc0\xaf \xed\xa0\x80 \xe2\x82");
  }
END_TEST

START_TEST(any_bytes_become_strict_json_that_cannot_end_a_script)
  {
    uint64_t seed = 2;
    json_tokener *parser = json_tokener_new();
    /* The strict mode of json-c 0.18 takes every byte above 127 for a control character and refuses
     * it. So that mode is off, and the loop below looks for control characters. */
    json_tokener_set_flags(parser, JSON_TOKENER_VALIDATE_UTF8);
    for (int i = 0; i < 5000; i++) {
      char text[12];
      for (size_t j = 0; j < sizeof text; j++)
        text[j] = (char)(next_random(&seed) % (i % 2 ? 256 : 128));
      json_quote(buffer_clear(&out), text, sizeof text);
      bool is_safe = out.data[0] == '"';
      for (size_t j = 0; j < out.length; j++)
        is_safe &= (unsigned char)out.data[j] >= ' ' && out.data[j] != '<';
      ck_assert(is_safe);
      json_tokener_reset(parser);
      json_object *parsed = json_tokener_parse_ex(parser, out.data, (int)out.length);
      ck_assert_ptr_nonnull(parsed);
      ck_assert_uint_eq(json_tokener_get_parse_end(parser), out.length);
      if (i % 2 == 0)
        ck_assert_mem_eq(json_object_get_string(parsed), text, sizeof text);
      json_object_put(parsed);
    }
    json_tokener_free(parser);
  }
END_TEST

START_TEST(symbols_lose_their_templates_parameters_and_suffixes)
  {
    WRITES("on_timer", append_short_symbol, "on_timer.isra.0");
    WRITES("app::Printer::print", append_short_symbol, "_ZN3app7PrinterIiE5printEP10uv_timer_s");
    WRITES("a::b", append_short_symbol, "_ZN1a12_GLOBAL__N_11bEv");
    WRITES("a::operator<<", append_short_symbol, "_ZN1alsEi");
    WRITES("f::{lambda#1}::operator()", append_short_symbol, "_ZZ1fvENKUlvE_clEv");
    WRITES("f", append_short_symbol, "f");
    WRITES("std::__invoke_impl", append_short_symbol,
           "_ZSt13__invoke_implIvRPFvvEJEET_St14__invoke_otherOT0_DpOT1_");
    WRITES("std::__invoke", append_short_name, "void std::__invoke<int>(int&&)");
    WRITES("main::$_1", append_short_name, "main::$_1::__invoke(uv_timer_s*)");
    WRITES("a::operator<", append_short_name, "bool a::operator< <int>(int const&) const &");
    WRITES("a::operator bool", append_short_name, "a::operator bool() const");
    WRITES("cooperator::constant", append_short_name,
           "T const& cooperator<T>::constant[abi:cxx11]()");
  }
END_TEST

START_TEST(a_table_of_evenly_spaced_addresses_goes_on_growing)
  {
    static struct item {
      uint64_t key;
      UT_hash_handle hh;
    } items[3000];
    uint64_t seed = 1;
    for (uint64_t stride = 16; stride <= 1024; stride += 16) {
      struct item *table = NULL;
      uint64_t base = next_random(&seed) >> 18 & ~UINT64_C(15);
      for (struct item *item = items; item < items + COUNT_OF(items); item++) {
        item->key = base += stride;
        KEY_ADD(table, item);
      }
      ck_assert(!table->hh.tbl->noexpand);
      HASH_CLEAR(hh, table);
    }
  }
END_TEST

UNIT_TESTS(a_table_of_evenly_spaced_addresses_goes_on_growing, numbers_match_printf,
           counts_and_durations_read_well, control_bytes_and_bad_utf8_are_made_visible,
           any_bytes_become_strict_json_that_cannot_end_a_script,
           symbols_lose_their_templates_parameters_and_suffixes)
