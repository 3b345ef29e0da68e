/* Plots as inline SVG. They stretch to the page while their text keeps its size. */
#pragma once

#include "base/clock.h"

enum { MOST_SERIES = 5 };

typedef enum {
    PLOT_COUNTS, /* stacked bars */
    PLOT_SHARES, /* likewise, each up to 100% */
    PLOT_WAITS,  /* lines through durations, on a scale of ratios; a negative value is a gap */
} PlotKind;

typedef struct {
    TimeText label;
    int64_t values[MOST_SERIES];
} PlotColumn;

/* The texts are the program's own, and are written as they are. */
typedef struct {
    PlotKind kind;
    const char *title;
    struct {
        const char *name, *colour; /* the latter is a class of the page's */
    } series[MOST_SERIES];
} Plot;

/* Prints the legend and the plot. */
void plot_print(const Plot *plot, const PlotColumn *columns, size_t count);
