"""The files in which each board keeps its sensors."""

from tests.infer.tensorrt.machines import ORIN_NANO as RELEASE


def _device(folder, **files):
    return {f"sys/{folder}/{name}": f"{value}\n" for name, value in files.items()}


def _thermal(zones, coolers):
    files = {}
    for number, (kind, temp) in enumerate(zones.items()):
        files |= _device(f"class/thermal/thermal_zone{number}", type=kind, temp=temp)
    for number, (kind, state) in enumerate(coolers.items()):
        files |= _device(f"class/thermal/cooling_device{number}", type=kind, cur_state=state)
    return files


def _ina3221(number, **rails):
    files = {"name": "ina3221", "in7_label": "sum of shunt voltages", "in7_input": 9000, "curr4_input": 9000}
    for channel, (label, (millivolts, milliamps)) in enumerate(rails.items(), 1):
        files |= {f"in{channel}_label": label, f"in{channel}_input": millivolts, f"curr{channel}_input": milliamps}
    return _device(f"class/hwmon/hwmon{number}", **files)


def _cpu(policy, low, now, high):
    folder = f"devices/system/cpu/cpufreq/policy{policy}"
    return _device(folder, scaling_min_freq=low, scaling_cur_freq=now, scaling_max_freq=high)


def _devfreq(node, low, now, high):
    return _device(f"class/devfreq/{node}", min_freq=low, cur_freq=now, max_freq=high)


_ORIN = {
    **RELEASE,
    **_thermal(
        {"cpu-thermal": 51250, "gpu-thermal": 53500, "cv0-thermal": -256000, "cv1-thermal": "", "tj-thermal": 54031},
        {"cpufreq-cpu0": 0, "cpufreq-cpu4": 0, "devfreq-17000000.gpu": 0, "pwm-fan": 2, "hot-surface-alert": 1},
    ),
    **_cpu(0, 729600, 1728000, 1728000),
    **_cpu(4, 729600, 729600, 1728000),
    **_devfreq("17000000.gpu", 306000000, 918000000, 1020000000),
    **_devfreq("15340000.vic", 115200000, 1200000000, 1200000000),
    **_device("class/hwmon/hwmon0", name="pwmfan", pwm1=88),
    **_device("class/hwmon/hwmon3", name="soctherm_oc", oc1_event_cnt=0, oc2_event_cnt=0, oc3_event_cnt=41),
}
ORIN_NANO = _ORIN | _ina3221(1, VDD_IN=(5000, 2400), VDD_CPU_GPU_CV=(4992, 1000), VDD_SOC=(4992, 600))
AGX_ORIN = {
    **_ORIN,
    "proc/device-tree/model": "NVIDIA Jetson AGX Orin Developer Kit\0",
    **_ina3221(1, VDD_GPU_SOC=(20000, 800), VDD_CPU_CV=(20000, 150), VIN_SYS_5V0=(5000, 1400)),
    **_ina3221(2, NC=(0, 0), VDDQ_VDD2_1V8AO=(5000, 500)),  # part of VIN_SYS_5V0
}
THOR = {
    "etc/nv_tegra_release": "# R38 (release), REVISION: 2.0, BOARD: generic, EABI: aarch64\n",
    "proc/device-tree/model": "NVIDIA Jetson AGX Thor Developer Kit\0",
    "etc/nvpmodel.conf": "< POWER_MODEL ID=0 NAME=MAXN >\n< POWER_MODEL ID=1 NAME=120W >\n",
    "var/lib/nvpmodel/status": "pmode:0001\n",
    **_thermal(
        {"tj-thermal": 109500, "gpu-thermal": 109500, "cpu-thermal": 90000, "soc012-thermal": 88000},
        {"cpufreq-cpu0": 0, "pwm-fan": 4, "gpu-throttle-alert": 1, "devfreq-gpu-gpc-0": 18, "devfreq-gpu-nvd-0": 0},
    ),
    **_cpu(0, 2601000, 2601000, 2601000),
    **_devfreq("gpu-gpc-0", 315000000, 1224000000, 1386000000),
    **_devfreq("gpu-nvd-0", 315000000, 1557000000, 1557000000),
    **_ina3221(4, VDD_GPU=(20000, 2000), VDD_CPU_SOC_MSS=(20000, 700), VIN_SYS_5V0=(5000, 1600)),
    **_device("class/hwmon/hwmon5", name="ina238", in1_input=28000, curr1_input=2500, power1_input=70000000),
}
DESKTOP = {
    "dev/nvidiactl": "",
    "proc/cpuinfo": "processor\t: 0\nmodel name\t: Intel(R) Core(TM) i7-10875H CPU @ 2.30GHz\n",
    **_cpu(0, 800000, 4300000, 5100000),
    **_device("class/hwmon/hwmon1", name="nvme", temp1_input=84000),
    **_device("class/hwmon/hwmon2", name="coretemp", temp1_input=66000, temp2_input=61000),
}
