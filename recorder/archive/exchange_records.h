/* Writes a spool's requests, responses and WebSocket messages as WARC records, masked. Blocks. */
#pragma once
#include "recorder/archive/archive_writer.h"

bool exchange_records_write(struct archive_writer *writer, struct error *err);
