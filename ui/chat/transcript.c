/* Scrolling the transcript, and its notes. */
#include "ui/chat/transcript.h"

#include <string.h>

enum { MAX_NOTES = 200 };

static size_t count_rows(Transcript *transcript, size_t index)
{
    Passage passage;
    passage_make(&passage, transcript, index);
    passage_free(&passage);
    return passage.rows;
}

static Place move_up(Transcript *transcript, Place place, size_t rows)
{
    while (rows > place.row && place.passage) {
        rows -= place.row;
        place.row = count_rows(transcript, --place.passage);
    }
    place.row -= MIN(rows, place.row);
    return place;
}

static Place move_down(Transcript *transcript, Place place, size_t rows)
{
    place.row += rows;
    for (size_t size; place.passage < transcript->conversation->count &&
                      place.row >= (size = count_rows(transcript, place.passage));
         place.passage++)
        place.row -= size;
    return place;
}

/* Shows `top`, or the end of the conversation if that would leave the window part empty. */
static void settle(Transcript *transcript, Place top, bool follows)
{
    size_t last = transcript->conversation->count;
    Place lowest = move_up(transcript, (Place){last, count_rows(transcript, last)},
                           (size_t)transcript->height);
    transcript->held = !follows && (top.passage < lowest.passage ||
                                    (top.passage == lowest.passage && top.row < lowest.row));
    transcript->top = transcript->held ? top : lowest;
    transcript->top_rows = count_rows(transcript, transcript->top.passage);
}

void transcript_lay_out(Transcript *transcript, Lines *lines, int width, int height)
{
    bool reflowed = transcript->width != width;
    transcript->width = width;
    transcript->height = height;
    Place place = transcript->top;
    if (transcript->held) {
        size_t rows = count_rows(transcript, place.passage);
        if (reflowed && transcript->top_rows)
            place.row = place.row * rows / transcript->top_rows;
        place.row = MIN(place.row, rows ? rows - 1 : 0);
    }
    settle(transcript, place, !transcript->held);
    size_t end = lines->count + (size_t)height;
    for (place = transcript->top;
         place.passage <= transcript->conversation->count && lines->count < end;
         place = (Place){place.passage + 1, 0}) {
        Passage passage;
        passage_make(&passage, transcript, place.passage);
        for (; place.row < passage.rows && lines->count < end; place.row++)
            passage_copy_row(&passage, transcript, place, lines_add(lines));
        passage_free(&passage);
    }
}

void transcript_scroll(Transcript *transcript, int rows)
{
    if (!transcript->width)
        return;
    if (!transcript->held)
        settle(transcript, transcript->top, true);
    if (rows == INT32_MIN || rows == INT32_MAX)
        settle(transcript, (Place){0}, rows > 0);
    else if (rows < 0)
        settle(transcript, move_up(transcript, transcript->top, (size_t)-rows), false);
    else
        settle(transcript, move_down(transcript, transcript->top, (size_t)rows), false);
}

void transcript_note(Transcript *transcript, Style style, const char *text)
{
    if (transcript->note_count == MAX_NOTES) {
        free(transcript->notes[0].text);
        memmove(transcript->notes, transcript->notes + 1, --transcript->note_count * sizeof(Note));
    }
    transcript->notes = array_reserve(transcript->notes, &transcript->note_capacity,
                                      transcript->note_count + 1, sizeof(Note));
    transcript->notes[transcript->note_count++] =
        (Note){transcript->conversation->count, style, string_copy(text)};
}

void transcript_rewind(Transcript *transcript, size_t place)
{
    while (transcript->note_count && transcript->notes[transcript->note_count - 1].place > place)
        free(transcript->notes[--transcript->note_count].text);
    transcript->first_in_view = MIN(transcript->first_in_view, place);
    transcript->held = false;
    /* A discarded message's number goes to the next one. */
    while (transcript->flow_count > transcript->conversation->total) {
        MessageFlows *flows = &transcript->flows[--transcript->flow_count];
        lines_free(&flows->reasoning.lines);
        lines_free(&flows->text.lines);
    }
}

void transcript_clear(Transcript *transcript)
{
    for (size_t index = 0; index < transcript->flow_count; index++) {
        lines_free(&transcript->flows[index].reasoning.lines);
        lines_free(&transcript->flows[index].text.lines);
    }
    for (size_t index = 0; index < transcript->note_count; index++)
        free(transcript->notes[index].text);
    free(transcript->flows);
    free(transcript->notes);
    *transcript = (Transcript){.conversation = transcript->conversation,
                               .shows_reasoning = transcript->shows_reasoning};
}
