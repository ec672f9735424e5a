/* Running a parsed template. */
#pragma once

#include "core/text/jinja/syntax.h"

/* A loop's body and a macro have variables of their own; an if has not. */
struct Scope {
    Machine *machine;
    List variables; /* a dict */
    Scope *outer;
};

typedef enum { FLOW_ON, FLOW_BREAK, FLOW_CONTINUE } Flow;

Scope *scope_open(Machine *machine, Scope *outer) NEVER_NULL;
Flow execute(Scope *scope, const Syntax *statements, Writer *output);
