/* A stand-in for Hugging Face on the loopback interface, with the one repository owner/repo.
 * Like the real one, it redirects to a second host for large files. */
#pragma once

#include "tests/support/server.h"

#define FAKE_COMMIT "0123456789abcdef0123456789abcdef01234567"
#define FAKE_REPOSITORY ".cache/huggingface/hub/models--owner--repo" /* in the scratch folder */
#define FAKE_SNAPSHOT FAKE_REPOSITORY "/snapshots/" FAKE_COMMIT

typedef struct {
    const char *path;
    Buffer bytes;
    long long size; /* these two are what the listing claims */
    char hash[65];
} FakeFile;

/* Change it only while no request is under way. */
typedef struct {
    const char *address, *storage_address;
    const char *commit;
    bool gated;
    FakeFile files[24];
    size_t file_count;
    size_t page_length;        /* entries in a page of the listing; 0 for all */
    const char *pages_address; /* where later pages are said to be; NULL for `address` */

    /* Sees each request first, with the file that it asks for or NULL, and returns true if it
     * has answered. */
    bool (*fault)(Exchange *exchange, const FakeFile *file);
} FakeHub;

extern FakeHub fake_hub;

/* Starts the servers and points HF_ENDPOINT at them. */
void fake_hub_start(void);

/* Adds a file. All but JSON files are large ones. */
FakeFile *fake_hub_add(const char *path, const void *bytes, size_t length);
FakeFile *fake_hub_add_text(const char *path, const char *text);
FakeFile *fake_hub_add_file(const char *path, const char *source);

/* The snapshot in the scratch folder's cache holds exactly the file's bytes. */
void fake_hub_assert_stored(const FakeFile *file);
