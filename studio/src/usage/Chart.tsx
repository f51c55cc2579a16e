import { useState } from "react";
import { type Day, type Measure, nameOf, total } from "./days";

const percent = (share: number) => `${share * 100}%`;

/** From zero to at least `most`, in up to four steps of 1, 2 or 5 times a power of ten. */
function ticksUpTo(most: number, grain: number): number[] {
  const rough = Math.max(most / 4, grain);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((times) => times * power >= rough) ?? 10);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

/** A bar for each day. Its geometry is in percent, so it fits any width and its text keeps its size. */
export function Chart({ measure, days }: { measure: Measure; days: Day[] }) {
  const [pointed, setPointed] = useState<number>();
  const [focused, setFocused] = useState<number>();
  const ticks = ticksUpTo(Math.max(...days.map(measure.of)) || 1, measure.grain);
  const top = Math.max(...ticks);
  const last = days.length - 1;
  const across = (index: number) => percent(index / days.length);
  const down = (value: number) => percent(1 - value / top);
  const told = days.map((day) => `${nameOf(day.day)}: ${measure.write(measure.of(day))}`);
  const shown = pointed ?? focused;
  const datesEvery = Math.floor(last / 3);
  return (
    <section className="card usage-chart" aria-label={measure.title}>
      <h3 className="muted">{measure.title}</h3>
      <p className="usage-figure">{measure.write(measure.of(total(days)))}</p>
      <div className="usage-plot" onPointerLeave={() => setPointed(undefined)}>
        <svg aria-hidden="true">
          {ticks.map((tick) => (
            <g key={tick}>
              <line x2="100%" y1={down(tick)} y2={down(tick)} className={tick ? undefined : "usage-axis"} />
              <text x={-8} y={down(tick)} textAnchor="end" dominantBaseline="central">
                {measure.writeTick(tick)}
              </text>
            </g>
          ))}
          {days.map((day, index) => (
            <g key={day.day} data-shown={index === shown || undefined} onPointerEnter={() => setPointed(index)}>
              <rect className="usage-lane" x={across(index)} width={across(1)} height="100%" />
              <rect
                className="usage-bar"
                x={across(index + 0.15)}
                y={down(measure.of(day))}
                width={across(0.7)}
                height={percent(measure.of(day) / top)}
              />
              {(last - index) % datesEvery === 0 && (
                <text x={across(index + 0.5)} y="100%" dy={20} textAnchor="middle">
                  {nameOf(day.day)}
                </text>
              )}
            </g>
          ))}
        </svg>
        {/* One stop for Tab, in which the arrow keys and screen readers go from day to day. */}
        <input
          type="range"
          aria-label={`${measure.title} per day`}
          aria-valuetext={told[focused ?? last]}
          max={last}
          value={focused ?? last}
          onFocus={() => setFocused(last)}
          onBlur={() => setFocused(undefined)}
          onChange={(event) => {
            setPointed(undefined);
            setFocused(event.target.valueAsNumber);
          }}
        />
        {shown !== undefined && (
          <span className="tooltip" style={{ left: across(shown + 0.5), translate: `-${across(shown + 0.5)}` }}>
            {told[shown]}
          </span>
        )}
      </div>
    </section>
  );
}
