//! Draws the live view.

use gputrace_convert::words::{self, printable};
use gputrace_query::names::abbreviate;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Clear, List, ListState, Paragraph, Sparkline};

use super::app::{App, Picker};
use super::history::KERNEL_NS;

const COLOURS: [Color; 6] =
    [Color::Green, Color::Cyan, Color::Yellow, Color::Magenta, Color::Blue, Color::Red];
const KEYS: &str = "q quit  a add  d drop  J/K move  m set  +/- interval  p pause  s save 10 s";
/// Graphs are drawn in whole numbers up to this.
const STEPS: f64 = 1000.0;

fn title(app: &App<'_>) -> Line<'static> {
    let mut parts = Vec::new();
    if let Some(sampling) = app.history.header.streams.get(app.stream) {
        parts.extend([
            sampling.device.name.clone(),
            sampling.set.symbol.clone(),
            format!("{} a column", words::duration(app.interval_ns)),
        ]);
    }
    parts.extend((app.history.programs.len() > 1).then(|| "g: next GPU".into()));
    parts.extend(app.history.header.synthetic.then(|| "synthetic".into()));
    parts.extend(
        (app.history.losses > 0).then(|| words::counted(app.history.losses, "loss", "losses")),
    );
    parts.extend(app.paused_at.map(|_| "PAUSED".into()));
    Line::from(format!(" gputrace  {}", printable(&parts.join("  ")))).reversed()
}

fn graphs(frame: &mut Frame<'_>, area: Rect, app: &App<'_>) {
    let Some(program) = app.history.programs.get(app.stream) else { return };
    let series = app.history.series(
        app.stream,
        app.interval_ns,
        area.width.into(),
        app.paused_at.unwrap_or(app.history.now_ns),
    );
    // Each graph needs its heading and a line; the list scrolls to keep the selected one in view.
    let visible = app.shown.len().min(usize::from(area.height / 2).max(1));
    let first = (app.selected + 1).saturating_sub(visible);
    let areas = Layout::vertical(vec![Constraint::Fill(1); visible]).split(area);
    for ((index, symbol), area) in app.shown.iter().enumerate().skip(first).zip(areas.iter()) {
        let Some(output) = program.find(symbol) else { continue };
        let metric = &program.outputs()[output].metric;
        let values: Vec<Option<f64>> =
            series.iter().map(|values| values.as_ref()?[output]).collect();
        let top = values
            .iter()
            .flatten()
            .fold(if metric.units == "percent" { 100.0 } else { 0.0 }, |top, &value| {
                f64::max(top, value)
            });
        let text = |value| words::metric(metric, value) + if metric.is_ratio() { "" } else { "/s" };
        let current =
            values.iter().rev().take(3).flatten().next().map_or("-".into(), |&value| text(value));
        let marker = if index == app.selected { ">" } else { " " };
        let heading = Line::from(vec![
            format!("{marker} {} ", printable(symbol)).into(),
            format!("{current} ").bold(),
        ]);
        let block = Block::new()
            .borders(Borders::TOP)
            .border_style(Style::new().dim())
            .title(heading.not_dim());
        let block = block.title(Line::from(format!(" top: {} ", text(top))).right_aligned());
        let heights = values
            .iter()
            .map(|value| Some((value.as_ref()? / top.max(f64::MIN_POSITIVE) * STEPS) as u64));
        frame.render_widget(
            Sparkline::default()
                .block(block)
                .data(heights)
                .max(STEPS as u64)
                .fg(COLOURS[index % COLOURS.len()]),
            *area,
        );
    }
}

fn kernels(frame: &mut Frame<'_>, area: Rect, app: &App<'_>) {
    let (busiest, width) =
        (app.history.busiest(), usize::from(area.width).saturating_sub(34).min(80));
    let names = abbreviate(
        &Vec::from_iter(busiest.iter().take(area.height.into()).map(|(name, ..)| &**name)),
        width,
    );
    let line = |(name, (_, count, ns)): (String, &(_, u64, u64))| {
        Line::from(format!(
            "  {:width$} {:>18} {:>10}",
            printable(&name),
            words::counted(*count, "launch", "launches"),
            words::duration(*ns)
        ))
    };
    let block = Block::new().borders(Borders::TOP).border_style(Style::new().dim());
    let block = block.title(
        Line::from(format!("  Busiest kernels of the last {} s ", KERNEL_NS / 1_000_000_000))
            .not_dim(),
    );
    frame.render_widget(
        Paragraph::new(Vec::from_iter(names.into_iter().zip(&busiest).map(line))).block(block),
        area,
    );
}

fn picker(frame: &mut Frame<'_>, picker: &Picker) {
    let area = frame.area().centered(Constraint::Max(60), Constraint::Percentage(70));
    let title = format!(
        " {}: {}_ ",
        if picker.of_sets { "Switch to the set" } else { "Add the metric" },
        picker.typed
    );
    let block =
        Block::bordered().title(title).title_bottom(" type to search, Enter chooses, Esc cancels ");
    let list = List::new(picker.matches().into_iter().map(printable))
        .block(block)
        .highlight_style(Style::new().reversed());
    frame.render_widget(Clear, area);
    frame.render_stateful_widget(
        list,
        area,
        &mut ListState::default().with_selected(Some(picker.selected)),
    );
}

pub fn draw(frame: &mut Frame<'_>, app: &App<'_>) {
    let (graph_part, kernel_part) = match (app.shown.is_empty(), app.shows_kernels) {
        (true, _) => (Constraint::Length(0), Constraint::Fill(1)),
        (false, shown) => (
            Constraint::Fill(1),
            Constraint::Length(if shown { (frame.area().height / 5).clamp(2, 11) + 1 } else { 0 }),
        ),
    };
    let [top, middle, lower, bottom] =
        Layout::vertical([Constraint::Length(1), graph_part, kernel_part, Constraint::Length(1)])
            .areas(frame.area());
    frame.render_widget(title(app), top);
    graphs(frame, middle, app);
    kernels(frame, lower, app);
    frame.render_widget(
        if app.message.is_empty() {
            Line::from(KEYS).dim()
        } else {
            Line::from(printable(&app.message)).bold()
        },
        bottom,
    );
    app.picker.iter().for_each(|open| picker(frame, open));
}
