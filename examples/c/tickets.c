// Each rank draws a ticket from a counter in rank 0's window, and sends its number to rank 0.
#include <inttypes.h>
#include <oriel/oriel.h>
#include <stdio.h>
#include <stdlib.h>

enum { ticket_tag = 1 };

static void check(int error) {
  if (error == ORIEL_OK) return;
  (void)fprintf(stderr, "tickets: %s\n", oriel_last_error());
  _Exit(EXIT_FAILURE);
}

static uint64_t draw(oriel_window* window) {
  const uint64_t one = 1;
  uint64_t ticket = 0;
  check(oriel_lock(window, 0, ORIEL_SHARED, 0, ORIEL_FOREVER));
  check(oriel_get_accumulate(window, oriel_at(0, 0), oriel_from(&one, sizeof one),
                             oriel_into(&ticket, sizeof ticket), ORIEL_UINT64, ORIEL_SUM,
                             ORIEL_FOREVER));
  check(oriel_unlock(window, 0, ORIEL_FOREVER));
  return ticket;
}

static void collect(oriel_group* world) {
  const int ranks = oriel_group_size(world);
  uint64_t lowest = UINT64_MAX;
  uint64_t highest = 0;
  for (int heard = 0; heard < ranks; ++heard) {
    uint64_t ticket = 0;
    check(oriel_receive(world, ORIEL_ANY_SOURCE, ticket_tag, oriel_into(&ticket, sizeof ticket),
                        NULL, ORIEL_FOREVER));
    if (ticket < lowest) lowest = ticket;
    if (ticket > highest) highest = ticket;
  }
  printf("%d ranks drew tickets %" PRIu64 " to %" PRIu64 "\n", ranks, lowest, highest);
}

int main(void) {
  oriel_node* node = NULL;
  oriel_window* window = NULL;
  check(oriel_node_create(NULL, &node));
  oriel_group* world = oriel_node_world(node);
  const bool is_first = oriel_group_rank(world) == 0;
  check(
      oriel_window_allocate(world, is_first ? sizeof(uint64_t) : 0, NULL, &window, ORIEL_FOREVER));

  const uint64_t ticket = draw(window);
  check(oriel_send(world, 0, ticket_tag, oriel_from(&ticket, sizeof ticket), ORIEL_FOREVER));
  if (is_first) collect(world);

  check(oriel_window_free(&window, ORIEL_FOREVER));
  check(oriel_node_free(node, ORIEL_FOREVER));
  return EXIT_SUCCESS;
}
