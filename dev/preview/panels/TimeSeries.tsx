import {
  type DataFrame,
  dateTimeFormat,
  FieldType,
  formattedValueToString,
  getFieldDisplayName,
  type PanelProps,
} from '@grafana/data';
import { LegendDisplayMode, type VizLegendOptions } from '@grafana/schema';
import { EventsCanvas, SeriesTable, TimeSeries, Tooltip, TooltipPlugin2, type UPlotConfigBuilder } from '@grafana/ui';
import { useLayoutEffect, useRef } from 'react';
import type uPlot from 'uplot';
import { NoData } from './NoData';

const LEGEND: VizLegendOptions = {
  showLegend: true,
  displayMode: LegendDisplayMode.List,
  placement: 'bottom',
  calcs: [],
};
const MARKER = { position: 'absolute', left: -6, color: '#00b5d9', fontSize: 12, lineHeight: 1 } as const;
const HOVER_ALL_SERIES = 1;

export function TimeSeriesPanel(props: PanelProps<{ legend?: VizLegendOptions }>) {
  const { data, options, timeZone, onChangeTimeRange } = props;
  const has = (frame: DataFrame, type: FieldType) => frame.fields.some((field) => field.type === type);
  const frames = data.series.filter((f) => f.length > 0 && has(f, FieldType.time) && has(f, FieldType.number));
  if (frames.length === 0) {
    return <NoData {...props} />;
  }
  return (
    <TimeSeries {...props} frames={frames} structureRev={data.structureRev} legend={{ ...LEGEND, ...options.legend }}>
      {(config, { fields: [time, ...values] }) => (
        <>
          <TooltipPlugin2
            config={config}
            hoverMode={HOVER_ALL_SERIES}
            queryZoom={onChangeTimeRange}
            render={(_plot, [row]) => (
              <div style={{ padding: 8 }}>
                <SeriesTable
                  timestamp={dateTimeFormat(time.values[row ?? 0], { timeZone })}
                  series={values.map((field) => {
                    const shown = field.display!(field.values[row ?? 0]);
                    return {
                      label: getFieldDisplayName(field),
                      color: shown.color,
                      value: formattedValueToString(shown),
                    };
                  })}
                />
              </div>
            )}
          />
          <Annotations config={config} frames={data.annotations ?? []} />
        </>
      )}
    </TimeSeries>
  );
}

function Annotations({ config, frames }: { config: UPlotConfigBuilder; frames: DataFrame[] }) {
  const plot = useRef<uPlot>(undefined);
  useLayoutEffect(() => config.addHook('init', (created) => (plot.current = created)), [config]);
  const place = (frame: DataFrame, row: number) =>
    plot.current && { x: plot.current.valToPos(cell(frame, 'time', row), 'x'), y: plot.current.over.clientHeight };
  const marker = (frame: DataFrame, row: number) => (
    <Tooltip content={String(cell(frame, 'text', row))}>
      <span role="note" aria-label={cell(frame, 'text', row)} style={MARKER}>
        ▲
      </span>
    </Tooltip>
  );
  return (
    <EventsCanvas
      id="annotations"
      config={config}
      events={frames}
      mapEventToXYCoords={place}
      renderEventMarker={marker}
    />
  );
}

function cell(frame: DataFrame, name: string, row: number) {
  return frame.fields.find((field) => field.name === name)?.values[row];
}
