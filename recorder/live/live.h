/* What vitrine-live, the server and a session host agree on.
 *
 * To the host: "viewer" {key}, first; "next", which asks for one frame, now or when the picture
 * changes; "input" {method, params}. From the host: "accepted" {width, height}; and as data a
 * `struct live_frame` followed by a JPEG in base64. */
#pragma once
#include "recorder/video/cover.h"

#define LIVE_VIEWER_FD 3 /* RFB */
#define LIVE_HOST_FD 4
#define LIVE_MAX_VIEWERS 16
#define LIVE_TEXT_LIMIT 65536 /* of a paste */

/* The one addition to RFB, by which text keeps its place among keys and clicks: this type, 3 bytes
 * of padding, a length of 32 bits, and so many bytes of UTF-8 to insert at the focus. */
#define LIVE_TEXT_MESSAGE 86

/* libvncserver waits 100 ms for a WebSocket handshake unless these bytes are there already. So the
 * server writes them, and drops as many from the viewer. */
#define LIVE_PRIMER "RFB "

struct live_frame {
    double page_width; /* in CSS pixels */
    struct cover cover;
};
