/* The report's pictures: the screen just after an entry, as far as the room for them allows. */
#pragma once
#include "orchestrator/session/session.h"

struct stills;
struct stills *stills_new(struct session *session);
void stills_free(struct stills *stills);
void stills_want(struct stills *stills, int64_t seq);
void stills_flush(struct stills *stills); /* saves the one that is due, without waiting */
