#pragma once
#include "orchestrator/http/http.h"

/* Answers with the file, or with the one byte range that the request asks for. Takes `fd`. */
bool send_file(struct request *request, int fd, const char *headers, struct error *err);
