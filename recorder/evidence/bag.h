/* The names in a session's folder, which is a BagIt 1.0 bag (RFC 8493) once it is sealed. */
#pragma once

#define BAG_FORMAT_VERSION 1

#define BAG_DECLARATION "bagit.txt"
#define BAG_INFO "bag-info.txt"
#define BAG_MANIFEST "manifest-sha256.txt"
#define BAG_TAG_MANIFEST "tagmanifest-sha256.txt"
#define BAG_SIGNATURE BAG_TAG_MANIFEST ".minisig"

#define BAG_TIMESTAMP BAG_MANIFEST ".tsr"

#define BAG_DATA "data"
#define BAG_SESSION BAG_DATA "/session.json"
#define BAG_POLICY BAG_DATA "/policy.json"
#define BAG_ACTIONS BAG_DATA "/actions.jsonl"
#define BAG_VIDEO BAG_DATA "/video.mp4"
#define BAG_REPORT BAG_DATA "/report.html"
#define BAG_ARCHIVE BAG_DATA "/archive.wacz"
#define BAG_FILES BAG_DATA "/files"

/* Beside the bags, in an export of several sessions. */
#define BAG_INDEX "index.json"
#define BAG_INDEX_PAGE "index.html"
#define BAG_INDEX_SIGNATURE BAG_INDEX ".minisig"

#define BAG_TEXT_LIMIT ((size_t)16 << 20) /* of a manifest, an index or session.json */
/* Refused files past this many are in the log alone, or a page could swell session.json at will. */
#define BAG_MAX_FILES_NOT_KEPT 1000
