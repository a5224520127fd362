// Grafana's own panels are not on npm. These stand in for them, on the components that they are made of.
import {
  displayNameOverrideProcessor,
  FieldColorModeId,
  type FieldConfigPropertyItem,
  FieldType,
  identityOverrideProcessor,
  PanelPlugin,
  type PanelProps,
  standardFieldConfigEditorRegistry,
  standardTransformers,
  standardTransformersRegistry,
  type TransformerRegistryItem,
} from '@grafana/data';
import { setPluginImportUtils } from '@grafana/runtime';
import { registerRuntimePanelPlugin } from '@grafana/scenes';
import type { ComponentType } from 'react';
import { BarChartPanel } from './BarChart';
import { TablePanel, TextPanel } from './Table';
import { TimeSeriesPanel } from './TimeSeries';
import { BarGaugePanel, StatPanel } from './Values';

const STANDARD = 'unit min max fieldMinMax decimals displayName color noValue links mappings thresholds filterable';
const GRAPH =
  'drawStyle lineWidth lineInterpolation lineStyle fillOpacity fillBelowTo gradientMode showPoints pointSize ' +
  'spanNulls insertNulls stacking barAlignment axisPlacement axisLabel axisSoftMin axisSoftMax axisWidth ' +
  'axisGridShow scaleDistribution thresholdsStyle hideFrom transform';
const TABLE = 'width minWidth align cellOptions hidden hideFrom filterable inspect';

const THRESHOLDS = {
  mode: 'absolute',
  steps: [
    { value: -Infinity, color: 'green' },
    { value: 80, color: 'red' },
  ],
};

// The preview has no options pane.
const NoEditor = () => null;

function property(id: string): FieldConfigPropertyItem {
  return {
    id,
    path: id,
    name: id,
    editor: NoEditor,
    override: NoEditor,
    process: id === 'displayName' ? displayNameOverrideProcessor : identityOverrideProcessor,
    shouldApply: (field) => field.type !== FieldType.time,
  };
}

function register<Options extends object>(pluginId: string, panel: ComponentType<PanelProps<Options>>, custom = '') {
  const byValue = custom !== GRAPH;
  const plugin = new PanelPlugin(panel).useFieldConfig({
    standardOptions: {
      thresholds: { defaultValue: THRESHOLDS },
      color: { defaultValue: { mode: byValue ? FieldColorModeId.Thresholds : FieldColorModeId.PaletteClassic } },
    },
    useCustomConfig: (builder) => custom.match(/\w+/g)?.forEach((id) => builder.addCustomEditor(property(id))),
  });
  registerRuntimePanelPlugin({ pluginId, plugin });
  return plugin;
}

export function registerPanels(): void {
  standardFieldConfigEditorRegistry.setInit(() => STANDARD.split(' ').map(property));
  standardTransformersRegistry.setInit(() =>
    [...new Set(Object.values(standardTransformers))].map((transformer) => {
      // Grafana 13 calls `transformation` to get the transformer; Grafana 12 takes it as the transformer.
      const transformation = Object.assign(async () => transformer, {
        operator: transformer.operator,
        defaultOptions: transformer.defaultOptions,
      });
      return { id: transformer.id, name: transformer.name, transformation } as unknown as TransformerRegistryItem;
    }),
  );
  setPluginImportUtils({
    getPanelPluginFromCache: () => undefined,
    importPanelPlugin: (id) => Promise.reject(new Error(`The preview cannot draw a ${id} panel.`)),
  });
  register('timeseries', TimeSeriesPanel, GRAPH).setDataSupport({ annotations: true });
  register('barchart', BarChartPanel, GRAPH);
  register('stat', StatPanel);
  register('gauge', StatPanel);
  register('bargauge', BarGaugePanel);
  register('table', TablePanel, TABLE).setNoPadding();
  register('text', TextPanel).meta.skipDataQuery = true;
}
