"""The page's style sheet. Its colours stay apart for readers who cannot tell red from green."""

STYLE = """
:root { color-scheme: light dark; --ink: #1c2430; --faint: #5b6675; --line: #dfe3e9;
  --paper: #f4f5f7; --card: #fff; --blue: 37 110 180; --red: 213 80 20; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ee; --faint: #9ba6b5; --line: #333c49; --paper: #12161c; --card: #1b212a;
    --blue: 86 156 224; --red: 236 112 56; } }
* { box-sizing: border-box; print-color-adjust: exact; -webkit-print-color-adjust: exact; }
body { margin: 0 auto; padding: 24px 16px; max-width: 1120px; color: var(--ink);
  background: var(--paper); font: 15px/1.45 system-ui, sans-serif;
  font-variant-numeric: tabular-nums; }
h1 { margin: 0; font-size: 26px; }
h2 { break-after: avoid; margin: 28px 0 0; font-size: 20px; }
h3 { margin: 0 0 12px; font-size: 15px; }
p { margin: 6px 0; max-width: 95ch; }
.note, footer { color: var(--faint); font-size: 13px; }
footer { margin-top: 24px; }
section, details { margin-top: 14px; padding: 16px; min-width: 0; background: var(--card);
  border: 1px solid var(--line); border-radius: 8px; break-inside: avoid; }
details { margin-top: 8px; padding: 8px 16px; }
summary { font-weight: 600; cursor: pointer; }
details[open] summary { margin-bottom: 10px; }
section + p { margin-top: 14px; }
dl { display: grid; grid-template-columns: auto 1fr; gap: 4px 16px; margin: 0; }
dt { color: var(--faint); }
dd { margin: 0; font-family: ui-monospace, "DejaVu Sans Mono", monospace; font-size: 14px; }
h1, h3, p, dd { overflow-wrap: anywhere; }
.tiles { display: grid; gap: 0 14px; color: var(--faint);
  grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); }
.tiles b { display: block; color: var(--ink); font-size: 28px; }

.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 14px; }
th, td { padding: 5px 10px; text-align: left; white-space: nowrap; }
th { color: var(--faint); font-weight: 600; }
td { border-top: 1px solid var(--line); }
.figure { text-align: right; }
.grid { min-width: 860px; table-layout: fixed; border-collapse: separate; border-spacing: 3px; }
.grid th, .grid td { padding: 5px 2px; border: 0; border-radius: 4px; text-align: center; }
.grid small { display: block; font-size: 12px; }
.grid .clean { background: rgb(var(--blue) / .2); }
.grid .wrong { background: rgb(var(--red) / var(--depth)); }
.grid .unsure { background: rgb(140 148 160 / .25); }
.grid .empty { color: var(--faint); }
.grid .chosen { outline: 2px solid var(--ink); }

.blue { background: rgb(var(--blue)); } .red { background: rgb(var(--red)); }
.grey { background: #9aa3b0; } .amber { background: #eab64a; } .sky { background: #8fcbea; }
.teal { background: #2a9d8f; } .plum { background: #b877a8; } .slate { background: #566174; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 18px; margin: 12px 0 0; padding: 0;
  list-style: none; font-size: 13px; }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 6px; }
.stack { display: flex; height: 26px; }
.stack i { min-width: 2px; }
.bars { display: grid; grid-template-columns: fit-content(30%) 1fr auto; gap: 6px 10px;
  align-items: center; font-size: 13px; }
.bars .stack { height: 16px; }
.bars span { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.bars span:nth-child(3n) { text-align: right; }
.columns { display: flex; gap: 8px; height: 240px; padding: 8px 0 22px; color: var(--faint);
  font-size: 12px; }
.axis { display: flex; flex-direction: column; justify-content: space-between; margin: -9px 0;
  text-align: right; }
.plot { display: flex; flex: 1; gap: 2px; min-width: 0; border-bottom: 1px solid var(--faint);
  background: linear-gradient(var(--line) 1px, transparent 1px) 0 0 / 100% 50%; }
.plot div { position: relative; display: flex; flex: 1; align-items: flex-end;
  justify-content: center; }
.plot i { width: 100%; max-width: 44px; }
.plot span { position: absolute; top: 100%; padding-top: 4px; white-space: nowrap; }

@media screen and (max-width: 600px) {
  dl { display: block; }
  dd { margin-bottom: 6px; font-size: 12px; }
  .bars { grid-template-columns: fit-content(35%) 1fr; row-gap: 2px; }
  .bars span:nth-child(3n) { grid-column: 1 / -1; margin-bottom: 6px; color: var(--faint); } }
/* Paper cannot be unfolded or scrolled. */
@media print {
  body { padding: 0; background: none; font-size: 12px; }
  details::details-content { content-visibility: visible; }
  summary { margin-bottom: 8px; list-style: none; }
  table, .grid small, dd { font-size: 10px; }
  th, td { padding: 3px 5px; white-space: normal; }
  .grid { min-width: 0; } }
"""
