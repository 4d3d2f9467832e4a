/* The command line's way to the server that the systemd unit runs. */
#pragma once

/* Sets VITRINE_DATA to the service's data folder, if this is an installed `vitrine`, the
 * environment names no server, the user runs none, and the user may read the service's admin key.
 */
void service_choose_data_folder(void);
