/* The files by which the server and a host exchange a profile, at the top of the session's folder.
 * The first four are vaults (profiles/vault.h). The keys of the stored jar and of the new files
 * are in the session's config, and the key of the stored site data is in the launch plan. */
#pragma once

/* The server links these to the version that the session starts from. */
#define HANDOVER_STORED_JAR "stored-jar"
#define HANDOVER_STORED_SITE "stored-site"

/* The host replaces these whole, and the server makes a version of them. */
#define HANDOVER_NEW_JAR "new-jar"
#define HANDOVER_NEW_SITE "new-site"

/* An empty file. A host that writes the profile creates it at the start and removes it after its
 * last save, so the server can tell that a host died with changes unsaved. */
#define HANDOVER_UNSAVED "unsaved"

/* No part of a profile: the server links a copy of the archive that a re-run answers from. */
#define HANDOVER_RERUN "rerun.wacz"
