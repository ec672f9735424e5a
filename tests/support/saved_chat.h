/* A saved chat in the scratch folder, for --continue to reopen. */
#pragma once

void saved_chat(const char *question, const char *reply);
