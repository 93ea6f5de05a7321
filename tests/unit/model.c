/* The model takes any records at all. What it makes of true ones is tested on real programs. */
#include "../fuzz/every_view.h"
#include "recording/encoder.h"
#include "suite.h"

/* Small numbers, so that records often speak of the same threads, loops and objects. */
static struct record random_record(uint64_t *seed, uint64_t time) {
  static const uint16_t common[] = {RECORD_CALL,  RECORD_CALL, RECORD_RETURN, RECORD_ENTER,
                                    RECORD_LEAVE, RECORD_WAIT, RECORD_WAKE};
  uint64_t dice = next_random(seed);
  struct record record = {dice % 4 ? common[(dice >> 2) % COUNT_OF(common)]
                                   : (uint16_t)(1 + (dice >> 2) % (RECORD_COUNT - 1)),
                          dice >> 16 & 3, (uint16_t)(dice >> 20 & 0xfff), dice >> 40 & 7, time};
  if (record.type == RECORD_CALL)
    record.flags = dice >> 50 & 3 ? (uint16_t)((dice >> 20) % API_COUNT) : API_uv_run;
  for (int i = 0; i < RECORD_MAX_FIELDS; i++)
    record.field[i] = next_random(seed) % 5 - (next_random(seed) % 16 == 0);
  return record;
}

static struct buffer random_block(uint64_t seed) {
  struct encoder encoder = {0};
  struct buffer block = {0};
  for (uint64_t i = 0, time = 0; i < 400; i++) {
    struct record record = random_record(&seed, time += next_random(&seed) % 40000000);
    encode_record(&encoder, &record, "\1\0\0\0b\n\033");
  }
  take_block_contents(&encoder, &block);
  encoder_free(&encoder);
  return block;
}

struct balance {
  long open, total;
};

static void on_begin(void *view, const struct event *event) {
  ((struct balance *)view)->open++;
  ((struct balance *)view)->total++;
}

static void on_end(void *view, const struct event *event) {
  ck_assert_int_ge(--((struct balance *)view)->open, 0);
}

START_TEST(whatever_begins_also_ends)
  {
    static const event_handler handlers[EVENT_COUNT] = {
        [EVENT_RUN] = on_begin,         [EVENT_RUN_END] = on_end,    [EVENT_ITERATION] = on_begin,
        [EVENT_ITERATION_END] = on_end, [EVENT_CALLBACK] = on_begin, [EVENT_CALLBACK_END] = on_end,
        [EVENT_CALL] = on_begin,        [EVENT_CALL_END] = on_end,   [EVENT_WORK_BEGIN] = on_begin,
        [EVENT_WORK_END] = on_end};
    struct balance balance = {0};
    for (uint64_t seed = 0; seed < 300; seed++) {
      struct buffer block = random_block(seed);
      struct model *model = model_new();
      model_listen(model, handlers, &balance);
      feed_block(model, (unsigned char *)block.data, block.length);
      ck_assert_int_eq(balance.open, 0);
      model_free(model);
      buffer_free(&block);
    }
    ck_assert_int_gt(balance.total, 10000);
  }
END_TEST

START_TEST(no_view_lets_a_control_byte_through)
  {
    for (uint64_t seed = 0; seed < 300; seed++) {
      char *text;
      size_t size;
      struct buffer block = random_block(seed);
      FILE *out = open_memstream(&text, &size);
      show_every_view((unsigned char *)block.data, block.length, out);
      fclose(out);
      ck_assert_uint_gt(size, 0);
      ck_assert_uint_eq(strcspn(text, "\1\033"), size);
      free(text);
      buffer_free(&block);
    }
  }
END_TEST

UNIT_TESTS(whatever_begins_also_ends, no_view_lets_a_control_byte_through)
