/* Cuts watch streams and list pages into objects, so that only one is parsed at a time. Pure. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* False ends the cutting; the callback has then set the error, if there is one. */
typedef bool FrameHandler(void *context, const char *text, size_t length);

typedef struct LineFramer {
    size_t limit; /* of a line */
    FrameHandler *on_line;
    void *context;
    Buffer partial;
} LineFramer;

/* Hands on each line that the bytes complete, unless it is blank. */
bool line_framer_feed(LineFramer *framer, const char *bytes, size_t length, Error *error);
void line_framer_done(LineFramer *framer);

/* Hands on each member of the top-level "items", and puts the rest of the page in `envelope`.
 * Neither is checked to be JSON. */
bool list_page_split(const char *text, size_t length, FrameHandler *on_item, void *context,
                     Buffer *envelope);
