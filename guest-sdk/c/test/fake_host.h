// What the harness and its imports share. A test is short, so nothing is ever freed.

#ifndef PLIMSOLL_FAKE_HOST_H
#define PLIMSOLL_FAKE_HOST_H

#include "../plimsoll.h"

// An entry of state or a timer. Lists of them are in order and never change, so an event is undone
// by going back.
typedef struct pl__kept {
    pl_bytes key;
    pl_entry entry;
    pl_time time;
    const struct pl__kept *next;
} pl__kept;

typedef struct {
    pl_bytes key;
    pl_time timestamp, watermark, clock;
    uint32_t state_version;
    const pl__kept *state, *broadcast, *timers[2];
    // How much of the output there is.
    size_t written;
} pl__fake_host;

extern pl__fake_host pl__fake;

// A copy that lasts, with a zero after it.
pl_bytes pl__lasting(pl_bytes bytes);
int pl__compare(pl_bytes a, pl_bytes b);
void pl__write_line(pl_bytes line);
// Takes the lines that have been written.
const char *pl__take_output(void);

#endif
