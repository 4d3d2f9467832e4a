/* Writes each script of a spool once, and each call of it with its arguments, masked. Blocks. */
#pragma once
#include "recorder/archive/archive_writer.h"

/* Lets the masker learn the credentials among the agent's arguments. */
bool script_records_learn(struct archive_writer *writer, struct error *err);
bool script_records_write(struct archive_writer *writer, struct error *err);
