import {
  type Field,
  FieldType,
  formattedValueToString,
  getFieldDisplayName,
  getFieldSeriesColor,
  type PanelProps,
} from '@grafana/data';
import { useTheme2, VizLayout, VizLegend } from '@grafana/ui';
import { LegendDisplayMode } from '@grafana/schema';
import { NoData } from './NoData';

interface Options {
  xField?: string;
  colorByField?: string;
  stacking?: 'none' | 'normal' | 'percent';
  legend?: { showLegend?: boolean };
}

const MARGIN = { left: 56, bottom: 22, top: 8 };
const LABEL_WIDTH = 64;
const show = (field: Field, value: unknown) => formattedValueToString(field.display!(value));

/** Upright bars, side by side or stacked. */
export function BarChartPanel(props: PanelProps<Options>) {
  const { data, options } = props;
  const theme = useTheme2();
  const [frame] = data.series;
  if (!frame?.length) {
    return <NoData {...props} />;
  }
  const named = (name?: string) =>
    frame.fields.find((field) => [field.name, getFieldDisplayName(field, frame)].includes(name ?? ''));
  const category =
    named(options.xField) ?? frame.fields.find(({ type }) => type === FieldType.string) ?? frame.fields[0];
  const colorBy = named(options.colorByField);
  const series = frame.fields
    .filter((field) => field.type === FieldType.number && field !== category && !field.config.custom?.hideFrom?.viz)
    .map((field) => ({
      field,
      label: getFieldDisplayName(field, frame),
      color: getFieldSeriesColor(field, theme).color,
      yAxis: 1,
    }));
  const stacked = (options.stacking ?? 'none') !== 'none';
  const sum = (row: number, count: number) =>
    series.slice(0, count).reduce((total, { field }) => total + (field.values[row] ?? 0), 0);
  const tops = category.values.flatMap((_, row) =>
    stacked ? sum(row, series.length) : series.map(({ field }) => field.values[row] ?? 0),
  );
  const ticks = axisTicks(Math.max(...tops));
  const legend = options.legend?.showLegend !== false && (
    <VizLayout.Legend placement="bottom">
      <VizLegend placement="bottom" displayMode={LegendDisplayMode.List} items={series} readonly />
    </VizLayout.Legend>
  );

  return (
    <VizLayout width={props.width} height={props.height} legend={legend || null}>
      {(width, height) => {
        const slot = (width - MARGIN.left) / frame.length;
        const barWidth = (0.85 * slot) / (stacked ? 1 : series.length);
        const y = (value: number) =>
          height - MARGIN.bottom - ((height - MARGIN.bottom - MARGIN.top) * value) / ticks.at(-1)!;
        return (
          <svg
            width={width}
            height={height}
            fontSize={12}
            fill={theme.colors.text.primary}
            style={{ display: 'block' }}
          >
            {ticks.map((tick) => (
              <g key={tick}>
                <line x1={MARGIN.left} x2={width} y1={y(tick)} y2={y(tick)} stroke={theme.colors.border.weak} />
                <text x={MARGIN.left - 8} y={y(tick) + 4} textAnchor="end">
                  {series[0] && show(series[0].field, tick)}
                </text>
              </g>
            ))}
            {category.values.map((name, row) => (
              <g key={row} transform={`translate(${MARGIN.left + row * slot})`}>
                {series.map(({ field, label, color }, index) => {
                  const [value, base] = [field.values[row] ?? 0, stacked ? sum(row, index) : 0];
                  return (
                    <rect
                      key={index}
                      x={0.075 * slot + (stacked ? 0 : index * barWidth)}
                      y={y(base + value)}
                      width={barWidth}
                      height={Math.max(0, y(0) - y(value))}
                      fill={colorBy?.display?.(colorBy.values[row]).color ?? field.display?.(value).color ?? color}
                    >
                      <title>{`${show(category, name)}, ${label}: ${show(field, value)}`}</title>
                    </rect>
                  );
                })}
                {row % Math.ceil(LABEL_WIDTH / slot) === 0 && (
                  <text x={slot / 2} y={height - 6} textAnchor="middle">
                    {show(category, name)}
                  </text>
                )}
              </g>
            ))}
          </svg>
        );
      }}
    </VizLayout>
  );
}

/** Round values from 0 to at least `max`. */
function axisTicks(max: number): number[] {
  const top = max > 0 ? max : 1;
  const magnitude = 10 ** Math.floor(Math.log10(top / 5));
  const step = magnitude * ([1, 2, 5].find((factor) => 5 * factor * magnitude >= top) ?? 10);
  return Array.from({ length: Math.ceil(top / step) + 1 }, (_, index) => Number((index * step).toPrecision(3)));
}
