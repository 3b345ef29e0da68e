#include "report/plot.h"

#include "report/numerals.h"

#include <math.h>
#include <stdio.h>

enum { MOST_TICKS = 8, MOST_LABELS = 10, WIDEST_BAR = 9, MOST_DOTS = 70 };

/* The vertical axis, from its first tick to its last. */
typedef struct {
    PlotKind kind;
    int64_t ticks[MOST_TICKS];
    size_t count;
} Axis;

static Axis wait_axis(Millis least, Millis most)
{
    static const Millis marks[] = {1,        10,          100,        SECOND,   10 * SECOND,
                                   MINUTE,   10 * MINUTE, HOUR,       6 * HOUR, DAY,
                                   10 * DAY, 100 * DAY,   36500 * DAY};
    size_t first = 0, last = G_N_ELEMENTS(marks) - 1;
    while (last > 1 && marks[last - 1] >= most)
        last--;
    while (first + 1 < last && (marks[first + 1] <= least || last - first >= MOST_TICKS))
        first++;
    Axis axis = {.kind = PLOT_WAITS};
    while (first <= last)
        axis.ticks[axis.count++] = marks[first++];
    return axis;
}

static Axis bar_axis(PlotKind kind, int64_t most)
{
    int64_t step = kind == PLOT_SHARES ? 25 : 1;
    for (int i = 0; step * 5 < most; i++)
        step = i % 3 == 1 ? step / 2 * 5 : step * 2; /* 1, 2, 5, 10 */
    Axis axis = {.kind = kind, .count = (size_t)((MAX(most, 1) + step - 1) / step + 1)};
    for (size_t i = 0; i < axis.count; i++)
        axis.ticks[i] = (int64_t)i * step;
    return axis;
}

static int64_t column_sum(const PlotColumn *column)
{
    int64_t sum = 0;
    for (size_t s = 0; s < MOST_SERIES; s++)
        sum += column->values[s];
    return sum;
}

static Axis axis_for(const Plot *plot, const PlotColumn *columns, size_t count)
{
    int64_t least = INT64_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        if (plot->kind == PLOT_COUNTS)
            most = MAX(most, column_sum(&columns[i]));
        for (size_t s = 0; s < MOST_SERIES && plot->series[s].name; s++) {
            int64_t value = columns[i].values[s];
            least = value < 0 ? least : MIN(least, value);
            most = MAX(most, value);
        }
    }
    return plot->kind == PLOT_WAITS ? wait_axis(least, most)
                                    : bar_axis(plot->kind, plot->kind == PLOT_SHARES ? 100 : most);
}

/* In percent from the top. */
static double axis_place(const Axis *axis, double value)
{
    double low = (double)axis->ticks[0], high = (double)axis->ticks[axis->count - 1];
    value = CLAMP(value, low, high);
    return 100 -
           100 * (axis->kind == PLOT_WAITS ? log(value / low) / log(high / low) : value / high);
}

static void print_axes(const Axis *axis, const PlotColumn *columns, size_t count)
{
    for (size_t i = 0; i < axis->count; i++) {
        int64_t tick = axis->ticks[i];
        double y = axis_place(axis, (double)tick);
        TimeText label = axis->kind == PLOT_WAITS    ? wait_text(tick)
                         : axis->kind == PLOT_SHARES ? share_text(tick, 100)
                                                     : count_text(tick);
        printf("<line class=\"grid\" x2=\"100%%\" y1=\"%.2f%%\" y2=\"%.2f%%\"/>"
               "<text x=\"-6\" y=\"%.2f%%\" dy=\"4\" text-anchor=\"end\">%s</text>\n",
               y, y, y, label.text);
    }
    /* A narrow page has room for every other label. */
    size_t step = (count + MOST_LABELS - 1) / MOST_LABELS;
    for (size_t i = 0; i < count; i += step)
        printf("<text%s x=\"%.2f%%\" y=\"100%%\" dy=\"17\" text-anchor=\"middle\">%s</text>\n",
               count > MOST_LABELS / 2 && i / step % 2 ? " class=\"wide\"" : "",
               ((double)i + 0.5) * 100 / (double)count, columns[i].label.text);
}

static void print_bars(const Plot *plot, const Axis *axis, const PlotColumn *columns, size_t count)
{
    double pitch = 100 / (double)count, width = MIN(pitch * 0.78, WIDEST_BAR);
    for (size_t i = 0; i < count; i++) {
        double below = 0, sum = (double)column_sum(&columns[i]);
        for (size_t s = 0; s < MOST_SERIES; s++) {
            int64_t value = columns[i].values[s];
            if (!value)
                continue;
            double bottom = axis_place(axis, below);
            below += plot->kind == PLOT_SHARES ? 100 * (double)value / sum : (double)value;
            double top = axis_place(axis, below);
            printf(
                "<rect class=\"%s\" x=\"%.2f%%\" y=\"%.2f%%\" width=\"%.2f%%\" height=\"%.2f%%\">"
                "<title>%s · %s: %s</title></rect>\n",
                plot->series[s].colour, ((double)i + 0.5) * pitch - width / 2, top, width,
                bottom - top, columns[i].label.text, plot->series[s].name, count_text(value).text);
        }
    }
}

static void print_line(const Plot *plot, size_t s, const Axis *axis, const PlotColumn *columns,
                       size_t count)
{
    double pitch = 100 / (double)count;
    printf("<g class=\"%s line\">\n", plot->series[s].colour);
    for (size_t i = 0; i < count; i++) {
        int64_t value = columns[i].values[s], before = i ? columns[i - 1].values[s] : -1;
        if (value < 0)
            continue;
        double x = ((double)i + 0.5) * pitch, y = axis_place(axis, (double)value);
        if (before >= 0)
            printf("<line x1=\"%.2f%%\" y1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"%.2f%%\"/>", x - pitch,
                   axis_place(axis, (double)before), x, y);
        printf("<circle cx=\"%.2f%%\" cy=\"%.2f%%\" r=\"%s\"><title>%s · %s: %s</title></circle>\n",
               x, y, count > MOST_DOTS ? "1" : "2.5", columns[i].label.text, plot->series[s].name,
               wait_text(value).text);
    }
    printf("</g>\n");
}

static void print_legend(const Plot *plot, const PlotColumn *columns, size_t count)
{
    printf("<ul class=\"legend\">\n");
    for (size_t s = 0; s < MOST_SERIES && plot->series[s].name; s++) {
        int64_t sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += columns[i].values[s];
        if (plot->kind == PLOT_WAITS || sum)
            printf("<li><i class=\"%s\"></i>%s <b>%s</b></li>\n", plot->series[s].colour,
                   plot->series[s].name, plot->kind == PLOT_WAITS ? "" : count_text(sum).text);
    }
    printf("</ul>\n");
}

void plot_print(const Plot *plot, const PlotColumn *columns, size_t count)
{
    print_legend(plot, columns, count);
    Axis axis = axis_for(plot, columns, count);
    printf(
        "<div class=\"plot\"><svg width=\"100%%\" height=\"170\" role=\"img\" aria-label=\"%s\">\n",
        plot->title);
    print_axes(&axis, columns, count);
    if (plot->kind != PLOT_WAITS)
        print_bars(plot, &axis, columns, count);
    for (size_t s = 0; plot->kind == PLOT_WAITS && s < MOST_SERIES && plot->series[s].name; s++)
        print_line(plot, s, &axis, columns, count);
    printf("</svg></div>\n");
}
