/* What a store's error means to the caller, and what the operator can do about it. */
#pragma once
#include "orchestrator/s3/s3_message.h"

/* Words the store's refusal, and returns false. Of the reply it quotes the code and the region
 * alone, since the rest can repeat the request's token. */
bool s3_refusal(const struct s3_request *request, const struct s3_reply *reply, struct error *err);
